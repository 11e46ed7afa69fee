package collective

import "fmt"

// Stage says what the ranks are doing. Ranks that meet in different stages are out of step.
type Stage uint8

// The stages of a job, in their usual order. StageJoin and StageLeave belong to Run.
const (
	StageJoin Stage = iota
	StageStart
	StageTopology
	StageCheck
	StageAllocate
	StageShare
	StageConnect
	StageFill
	StagePause
	StageIterate
	StageValidate
	StageResults
	StageRelease
	StageOutput
	StageLeave
)

var stageNames = [...]string{
	StageJoin:     "join",
	StageStart:    "start",
	StageTopology: "topology",
	StageCheck:    "check",
	StageAllocate: "allocate",
	StageShare:    "share",
	StageConnect:  "connect",
	StageFill:     "fill",
	StagePause:    "pause",
	StageIterate:  "iterate",
	StageValidate: "validate",
	StageResults:  "results",
	StageRelease:  "release",
	StageOutput:   "output",
	StageLeave:    "leave",
}

func (s Stage) String() string {
	if int(s) < len(stageNames) {
		return stageNames[s]
	}
	return fmt.Sprintf("stage %d", uint8(s))
}
