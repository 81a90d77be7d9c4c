package task

// Phase is a stretch of a run, whose progress goes from 0 to 1.
type Phase struct {
	Name string
	// Phases with the same Unit go through their Effort at the same pace, so one foretells the time of the others. The
	// time of a phase without a Unit is unknown until it has started.
	Unit   string
	Effort float64
	Pace   Pace
}

// Pace is how well a phase's progress follows its time.
type Pace int

// The paces.
const (
	Even Pace = iota
	// MayEndEarly counts a response at its limit of tokens until it ends, and so runs slow at first.
	MayEndEarly
	// Uneven has steps whose lengths are unknown and unlike.
	Uneven
)

// The names of phases that several evaluations have.
const (
	Calibrating = "calibrating"
	Comparing   = "comparing"
	Grading     = "grading"
)

// PassPhase is a pass over the weights, with the effort of its plan. If that is 0, its time is unknown.
func PassPhase(name string, effort float64) Phase {
	if effort == 0 {
		return Phase{Name: name}
	}
	return Phase{Name: name, Unit: "multiply-adds", Effort: effort}
}
