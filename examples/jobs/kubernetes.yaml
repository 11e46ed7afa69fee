# Four ranks on four nodes. The number is in three places: completions, parallelism and TB_NUM_RANKS.
#   kubectl create secret generic transferbench --from-literal=token="$(openssl rand -hex 16)"
#   kubectl apply -f kubernetes.yaml
#   kubectl logs -f -l job-name=transferbench,batch.kubernetes.io/job-completion-index=0
apiVersion: v1
kind: Service
metadata:
  name: transferbench
spec:
  clusterIP: None # gives rank 0 the name transferbench-0.transferbench
  publishNotReadyAddresses: true
  selector:
    job-name: transferbench
---
apiVersion: batch/v1
kind: Job
metadata:
  name: transferbench
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 0
  template:
    spec:
      subdomain: transferbench
      restartPolicy: Never
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  job-name: transferbench
      containers:
        - name: transferbench
          image: transferbench # built from packaging/Dockerfile and pushed to your registry
          args: [diagnose]
          env:
            - {name: TB_NUM_RANKS, value: "4"}
            - {name: TB_MASTER_ADDR, value: transferbench-0.transferbench}
            - {name: TB_JOIN_TIMEOUT, value: "600"} # time for every node to pull the image
            - {name: TB_NIC_TRANSPORT, value: tcp} # remove it once the pods have RDMA devices
            - name: TB_RANK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: TB_TOKEN
              valueFrom:
                secretKeyRef: {name: transferbench, key: token}
          resources:
            limits:
              amd.com/gpu: 8 # or nvidia.com/gpu
