package stream

import "github.com/moeval/moeval/engine/saving"

// Options say how the engine runs, whether it scores or generates.
type Options struct {
	Threads int
	// Exact multiplies weights of every format in float32, apart from those that AllowRounding has chosen.
	Exact bool
	// Memory is the budget in bytes, of which the process has already used Reserved.
	Memory, Reserved int64

	// The rest may be nil, and only a Job uses it.

	// Progress is told the share of the work that is done, and what comes next.
	Progress func(done float64, stage string)
	// Store keeps what a later attempt needs in order to resume.
	Store *saving.Store
	// RefCache cannot serve a job that analyses layers, or whose ref has Caching.
	RefCache *RefCache
}
