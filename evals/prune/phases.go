package prune

import "github.com/moeval/moeval/evals/task"

const rubricPhase, writingPhase = "answering the rubric", "writing"

// phases lists those of a sweep's run, and of the writing that may follow it.
func (s *Sweep) phases() []task.Phase {
	phases := append(s.calibration.Phases(), task.PassPhase(task.Comparing, s.plan.Effort()))
	if s.rubric != nil {
		phases = append(phases, task.Phase{Name: rubricPhase, Pace: task.MayEndEarly})
	}
	if s.Write != "" {
		phases = append(phases, task.Phase{Name: writingPhase})
	}
	return phases
}
