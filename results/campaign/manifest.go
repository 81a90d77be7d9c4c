package campaign

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/secrets"
)

// ManifestSchema is the version of the manifests that these types describe.
const ManifestSchema = 1

// Manifest is a campaign's plan. Its types have the published form's keys, and the short form is expanded into them.
type Manifest struct {
	Schema   int        `json:"schema"`
	Scope    string     `json:"scope"`
	Revision string     `json:"source_revision"`
	Cells    []CellPlan `json:"cells"`

	// Text is the JSON as it was read, with the keys that have no field here, and without its secrets.
	Text []byte `json:"-"`
	// Secrets are the manifest's and the environment's. The cells' models and arguments still hold them.
	Secrets *secrets.Set `json:"-"`

	Short    bool     `json:"-"`
	Warnings []string `json:"-"`
}

// CellPlan is one model on one layout.
type CellPlan struct {
	Backends      string        `json:"backends"` // such as "CPU+CUDA"
	Campaign      string        `json:"campaign"`
	Case          string        `json:"case"`
	Configuration Configuration `json:"configuration"`
	ModelFiles    []string      `json:"model_files"`
}

// Configuration has a block for each runner; nil means that the cell does not use it.
type Configuration struct {
	ID        string          `json:"id"`
	Model     string          `json:"model"` // a path, or a name that the server resolves
	EndToEnd  *EndToEndPlan   `json:"e2e"`
	Runtime   *RuntimePlan    `json:"runtime"`
	Benchmark *BenchmarkPlan  `json:"benchmark"`
	CrossHost []CrossHostPlan `json:"cross_host_e2e"`
}

// Serving is how a block's server is started, and how long it is waited for. Times are in seconds.
type Serving struct {
	Arguments     []string `json:"server_args"`
	ContextLength int      `json:"context_length"`
	Whole         ByISA    `json:"cell_timeout_seconds"`
	Readiness     float64  `json:"readiness_timeout_seconds"`
	Request       float64  `json:"request_timeout_seconds"`
	Shutdown      float64  `json:"shutdown_timeout_seconds"`
}

// ByISA is a time for each instruction set. A plain number holds for all, under the key "".
type ByISA map[string]float64

// UnmarshalJSON takes a number or an object.
func (b *ByISA) UnmarshalJSON(text []byte) error {
	var all *float64
	if json.Unmarshal(text, &all) == nil {
		if all != nil {
			*b = ByISA{"": *all}
		}
		return nil
	}
	*b = nil
	return json.Unmarshal(text, (*map[string]float64)(b))
}

// For returns an instruction set's time, or the longest if it is not listed.
func (b ByISA) For(isa string) (seconds float64, listed bool) {
	for _, name := range slices.Sorted(maps.Keys(b)) {
		if name == "" || strings.EqualFold(name, isa) {
			return b[name], true
		}
		seconds = max(seconds, b[name])
	}
	return seconds, false
}

// The values of the keys that ask for evidence, and of a request's prefix.
const (
	Required      = "required"
	Optional      = "optional"
	Forbidden     = "forbidden"
	NotApplicable = "not_applicable"

	BothModes   = "both"
	NonThinking = "non-thinking"

	Off = "off"

	Fresh   = "fresh"
	Full    = "full"
	Partial = "partial"
)

// EndToEndPlan plans the checks of a server's behaviour.
type EndToEndPlan struct {
	Serving
	MinimumPrompt    int      `json:"minimum_prompt_tokens"`
	GenerationTokens int      `json:"generation_tokens"`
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

// RuntimePlan plans the check that tokens are the same with and without speculation and cache reuse.
type RuntimePlan struct {
	Serving
	Generation       GenerationPlan `json:"generation"`
	MovementEvidence string         `json:"movement_evidence"`
}

// GenerationPlan lists a Runtime's requests.
type GenerationPlan struct {
	MaxTokens     int       `json:"max_tokens"`
	MinimumTokens int       `json:"minimum_completion_tokens"`
	Speculation   string    `json:"mtp_policy"` // Off, "on", "dynamic" or "depth_N"; empty if it is not checked
	VerifyMode    string    `json:"mtp_verify_mode"`
	PrefixState   string    `json:"prefix_state"`
	Readiness     float64   `json:"readiness_timeout_seconds"`
	SerialControl string    `json:"serial_control_id"` // the id of the cell's twin without speculation
	Requests      []Request `json:"requests"`
}

// Speculates reports whether the server must be seen to draft tokens.
func (g GenerationPlan) Speculates() bool { return g.Speculation != "" && g.Speculation != Off }

// Request is one of them, with what the prefix cache should do: Fresh, Full or Partial.
type Request struct {
	ID     string         `json:"id"`
	Prefix string         `json:"prefix"`
	Body   map[string]any `json:"body"` // its numbers are json.Number, so that a seed keeps all its digits
}

// BenchmarkPlan plans the timing.
type BenchmarkPlan struct {
	Serving
	OwnArguments     []string `json:"args"` // the published name of Arguments, to which they are moved
	PromptTokens     int      `json:"prompt_tokens"`
	GenerationTokens int      `json:"generation_tokens"`
	Runs             int      `json:"runs"`
}

// CrossHostPlan plans the end-to-end checks with experts on other machines.
type CrossHostPlan struct {
	ID               string   `json:"id"`
	MovementEvidence string   `json:"movement_evidence"`
	Arguments        []string `json:"server_policy_args"` // for whoever starts that server
}
