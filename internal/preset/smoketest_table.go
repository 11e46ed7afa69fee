package preset

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"transferbench/internal/record"
	"transferbench/pkg/transfer"
)

// A mark is the outcome of one smoke test at one size.
type mark string

const passMark, skipMark, failMark mark = "*", ".", "F"

// smokeTable runs the smoke tests, and prints each mark as it is known.
type smokeTable struct {
	*smoketest
	*Bench
	gpus []transfer.Memory
	// linked is set if GPUs of all ranks can reach each other.
	linked bool

	marks map[mark]int
	// log has an entry for each test that failed, and numbered a line for each transfer.
	log, numbered []string
}

// A smokeCell is one test number and executor, for some of the GPUs.
type smokeCell struct {
	smokePattern
	copier
	number int
	gpus   []int
}

func (t *smokeTable) fill() error {
	t.marks = map[mark]int{}
	dashes := strings.Repeat("-", t.width()) + "|"
	rule := "|---------------------------|-----|------|" + dashes + "------|" + strings.Repeat(dashes, len(t.blocks))
	t.Printf("Running tests on %d GPUs total across %d rank(s)\nLegend: *=Pass .=Skip F=Fail\n", len(t.gpus), len(t.Ranks))
	t.Printf("%*s|%s\n", 49+t.width(), "", strings.Repeat(t.center("GFX"), len(t.blocks)))
	t.Printf("| Name                      | GPU | Test |%s Test |", t.center("DMA"))
	for _, blocks := range t.blocks {
		t.Printf("%s", t.center(fmt.Sprintf("%03d", blocks)))
	}
	t.Printf("\n%s\n", rule)
	for i, pattern := range smokePatterns() {
		rows := [][]int{upTo(len(t.gpus))}
		if !t.parallel && !pattern.together {
			rows = slices.Collect(slices.Chunk(rows[0], 1))
		}
		for _, gpus := range rows {
			if err := t.fillRow(smokeCell{smokePattern: pattern, number: 1 + i, gpus: gpus}); err != nil {
				return err
			}
		}
		t.Printf("%s\n", rule)
	}
	return nil
}

func (t *smokeTable) width() int { return max(5, len(t.sizes)+2) }

// margins are what centres text of some length in a column of marks, and closes the column.
func (t *smokeTable) margins(length int) (before, after string) {
	padding := max(0, t.width()-length)
	return strings.Repeat(" ", padding/2), strings.Repeat(" ", padding-padding/2) + "|"
}

func (t *smokeTable) center(text string) string {
	before, after := t.margins(len(text))
	return before + text + after
}

func (t *smokeTable) fillRow(cell smokeCell) error {
	name, gpu, dmaNumber, gfxNumber := cell.name, "ALL", fmt.Sprintf("%02d", cell.number), fmt.Sprintf("%02d", cell.number+smokeTests/2)
	if !t.parallel && !cell.together {
		gpu = fmt.Sprint(cell.gpus[0])
	}
	if cell.gpus[0] > 0 {
		name, dmaNumber, gfxNumber = "", "", ""
	}
	t.Printf("| %-25s | %3s |  %2s  |", name, gpu, dmaNumber)
	cell.copier = copier{kind: transfer.DMA, subExecutors: 1}
	if t.batched {
		cell.kind = transfer.BatchedDMA
	}
	if err := t.fillCell(cell); err != nil {
		return err
	}
	t.Printf("  %2s  |", gfxNumber)
	cell.number += smokeTests / 2
	for _, blocks := range t.blocks {
		if cell.peers == everyGPU {
			blocks = max(1, blocks/len(t.gpus))
		}
		cell.copier = copier{kind: transfer.GFX, subExecutors: blocks}
		if err := t.fillCell(cell); err != nil {
			return err
		}
	}
	t.Printf("\n")
	return nil
}

func (t *smokeTable) fillCell(cell smokeCell) error {
	before, after := t.margins(len(t.sizes))
	t.Printf("%s", before)
	for _, bytes := range t.sizes {
		m, err := t.try(cell, bytes)
		if err != nil {
			return err
		}
		t.marks[m]++
		t.Printf("%s", m)
	}
	t.Printf("%s", after)
	return nil
}

func (t *smokeTable) skips(cell smokeCell, bytes int64) bool {
	share := bytes / int64(cell.subExecutors)
	unsuited := cell.kind == transfer.GFX && (share < t.Options.Data.BlockBytes || bytes > t.bytesPerBlock*int64(cell.subExecutors))
	return unsuited || !slices.Contains(t.tests, cell.number) || !t.linked && cell.peers != nearestNode
}

func (t *smokeTable) try(cell smokeCell, bytes int64) (mark, error) {
	if t.skips(cell, bytes) {
		return skipMark, nil
	}
	tests := [][]int{cell.gpus}
	if cell.alone {
		tests = slices.Collect(slices.Chunk(cell.gpus, 1))
	}
	m, finding := passMark, record.Finding{
		Outcome: record.Pass, Check: fmt.Sprintf("test %02d: %s", cell.number, strings.Join(strings.Fields(cell.name), " ")),
		Message: fmt.Sprintf("%d bytes by %s x%d on %d GPU(s) from %s",
			bytes, executorName(cell.kind), cell.subExecutors, len(cell.gpus), devicePath(t.gpus[cell.gpus[0]])),
	}
	for _, gpus := range tests {
		transfers := t.transfers(cell, gpus, bytes)
		result, err := t.Measure(transfers...)
		if err != nil {
			return m, err
		}
		if failures := describeFailures(result); len(failures) > 0 {
			t.log = append(t.log, fmt.Sprintf("[%d] Test %d | %s | numBytes=%d\n  ERROR: %s\n\n",
				len(t.log)+1, cell.number, transfer.FormatLine(transfers), bytes, strings.Join(failures, "\n  ERROR: ")))
			for _, failure := range failures {
				t.numbered = append(t.numbered, fmt.Sprintf("test %02d at %d bytes %s", cell.number, bytes, failure))
			}
			m, finding.Outcome, finding.Advice = failMark, record.Fail, failures[0]
		}
	}
	t.Record(finding)
	return m, nil
}

func describeFailures(result *transfer.Result) []string {
	var failures []string
	for i := range result.Transfers {
		if r := &result.Transfers[i]; r.Failure != nil {
			failures = append(failures, fmt.Sprintf("(%s): %s", r.Transfer.Format(true), r.Failure.Message))
		}
	}
	return failures
}

func (t *smokeTable) transfers(cell smokeCell, gpus []int, bytes int64) []transfer.Transfer {
	cell.remoteRead = cell.inward || cell.atPeer
	var transfers []transfer.Transfer
	for _, gpu := range gpus {
		own := t.gpus[gpu]
		node := transfer.Memory{Kind: t.cpuMemory, Index: t.Cluster[own.Rank].GPUs[own.Index].Node, Rank: own.Rank}
		for _, peer := range [...][]transfer.Memory{nearestNode: {node}, nextGPU: {t.gpus[(gpu+1)%len(t.gpus)]}, everyGPU: t.gpus}[cell.peers] {
			if cell.inward {
				transfers = append(transfers, cell.copy(peer, own, bytes))
			} else {
				transfers = append(transfers, cell.copy(own, peer, bytes))
			}
		}
	}
	return transfers
}

// writeLog saves every failure under a name that nobody can have taken, and says where.
func (t *smokeTable) writeLog() string {
	if !t.writesFiles {
		return ""
	}
	file, err := os.CreateTemp("/tmp", "transferbench_smoketest_*.log")
	if err == nil {
		_, err = fmt.Fprintf(file, "TransferBench smoketest failures — %s\n\nTotal failed tests: %d\n\n%s",
			time.Now().Format(time.ANSIC), len(t.log), strings.Join(t.log, ""))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Sprintf(" (could not write log: %v)", err)
	}
	return " — details written to " + file.Name()
}
