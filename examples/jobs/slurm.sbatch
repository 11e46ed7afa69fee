#!/bin/bash
# One rank per node. Arguments replace the default command:   sbatch --nodes=16 slurm.sbatch nicrings 64M
# Add your site's options for GPUs, such as --gpus-per-node=8.
#SBATCH --job-name=transferbench
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=15

[ $# -gt 0 ] || set -- diagnose
# The ranks find each other through srun's variables, so MPI is not needed.
srun --cpu-bind=none transferbench --json 'transferbench-%j.jsonl' "$@"
