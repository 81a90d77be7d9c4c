// Package manifest holds a campaign's plan: cells, each a model on a hardware layout. It has no results.
package manifest

// Schema is the version of the manifests that these types describe.
const Schema = 1

// Manifest is the whole file.
type Manifest struct {
	Schema   int    `json:"schema"`
	Scope    string `json:"scope"`
	Revision string `json:"source_revision"`
	Cells    []Cell `json:"cells"`
}

// Cell is one model on one layout.
type Cell struct {
	Backends      string        `json:"backends"` // such as "CPU+CUDA"
	Campaign      string        `json:"campaign"`
	Case          string        `json:"case"`
	Configuration Configuration `json:"configuration"`
	ModelFiles    []string      `json:"model_files"`
}

// Configuration has a block for each runner; nil means that the cell does not use it.
type Configuration struct {
	ID        string      `json:"id"`
	Model     string      `json:"model"` // a path
	EndToEnd  *EndToEnd   `json:"e2e"`
	Runtime   *Runtime    `json:"runtime"`
	Benchmark *Benchmark  `json:"benchmark"`
	CrossHost []CrossHost `json:"cross_host_e2e"`
}

// EndToEnd plans the checks of a server's behaviour.
type EndToEnd struct {
	ContextLength    *int     `json:"context_length"`
	ThinkingModes    string   `json:"thinking_modes"`
	ToolCalling      string   `json:"tool_calling"`
	MovementEvidence string   `json:"movement_evidence"`
	Planning         Planning `json:"planning"`
}

// Planning is the layout that the server is expected to choose.
type Planning struct {
	Strategy     string         `json:"strategy"`
	Ranks        *int           `json:"mpi_ranks"`
	DeviceCounts map[string]int `json:"device_counts"`
}

// Runtime plans the check that tokens are the same with and without speculation and cache reuse.
type Runtime struct {
	Generation       Generation `json:"generation"`
	MovementEvidence string     `json:"movement_evidence"`
}

// Generation lists a Runtime's requests.
type Generation struct {
	Speculation   string    `json:"mtp_policy"`
	SerialControl string    `json:"serial_control_id"` // the id of the cell's twin without speculation
	Requests      []Request `json:"requests"`
}

// Request is one of them, with what the prefix cache should do: "fresh", "full" or "partial".
type Request struct {
	ID     string `json:"id"`
	Prefix string `json:"prefix"`
}

// Benchmark plans the timing.
type Benchmark struct {
	ContextLength *int `json:"context_length"`
}

// CrossHost plans the end-to-end checks with experts on other machines.
type CrossHost struct {
	ID string `json:"id"`
}
