package compare

import (
	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/kv"
	"github.com/moeval/moeval/results/prune"
)

// This file holds the document of the command compare, and lays it out as tables.
//
// Texts are raw: whoever shows them escapes them. A nil pointer means "not measured" or "not known".

// FormatVersion is the version of the document. Keys may be added within a version.
const FormatVersion = 1

// Kind is the value of a Comparison's key "kind", by which it is recognised.
const Kind = "comparison"

// Comparison is result.json of a comparison. Any of its sections may be empty.
type Comparison struct {
	FormatVersion int      `json:"format_version"`
	Kind          string   `json:"kind"`
	Verdict       []string `json:"verdict"` // sentences
	Warnings      []string `json:"warnings"`
	// Caveats are the Warnings that bear on the figures, and the caveats of all that is compared.
	Caveats []string `json:"caveats"`
	Inputs  []string `json:"inputs"` // the files and folders that were read

	Groups    []Group    `json:"groups"`
	Grades    []Grades   `json:"grades"`
	Pruning   []Pruning  `json:"pruning"`
	KV        []KV       `json:"kv"`
	Campaigns []Campaign `json:"campaigns"`
}

// Grades holds results of the command grade on the same problems, the best first.
type Grades struct {
	Title   string   `json:"title"`
	Task    string   `json:"task"`
	Apart   []string `json:"apart"` // why they are not ranked with the first grades of this task
	Entries []Graded `json:"results"`
	Pairs   []Pair   `json:"pairs"`
}

// Graded is one model's responses. Scores run from 0 to 100.
type Graded struct {
	Name     string            `json:"name"`
	Source   string            `json:"source"`
	Rank     *int              `json:"rank"`
	Score    float64           `json:"score"`
	ScoreCI  *metrics.Interval `json:"score_ci95"`
	Problems int               `json:"scored_problems"`
	Failed   int               `json:"failed_requests"`
	Caveats  []string          `json:"caveats,omitempty"`
}

// Pruning is one sweep. Variants of different sweeps are not ranked together.
type Pruning struct {
	Name     string          `json:"name"`
	Source   string          `json:"source"`
	Variants []prune.Variant `json:"variants"`
	// Front names the variants that no other beats on both KLD and decode speed.
	Front   []string `json:"pareto_front"`
	Caveats []string `json:"caveats,omitempty"`
}

// KV is one document of KV-cache profiles.
type KV struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	// Own says that the command kv wrote it, on Hardware: its output_match is against dense, and its task scores are
	// from each profile's own tokens.
	Own      bool     `json:"written_by_moeval,omitempty"`
	Hardware string   `json:"hardware,omitempty"`
	Rows     []kv.Row `json:"rows"`
	Caveats  []string `json:"caveats,omitempty"`
}

// Campaign is what one manifest plans to cover. It holds no outcomes.
type Campaign struct {
	Name     string `json:"name"`
	Source   string `json:"source"`
	Revision string `json:"source_revision"`
	Cells    []Cell `json:"cells"`
	// Coverage counts the cells of each of Models (rows) on each of Backends (columns).
	Models   []string `json:"models"`
	Backends []string `json:"backends"`
	Coverage [][]int  `json:"coverage"`
}

// Checks are what a cell can plan, in the order in which to show them.
var Checks = []string{"e2e", "tools", "runtime", "speculation", "movement", "benchmark", "cross-host"}

// Cell is one model on one layout.
type Cell struct {
	ID       string   `json:"id"`
	Model    string   `json:"model"` // its file's name
	Backends string   `json:"backends"`
	Strategy string   `json:"strategy"`
	Devices  string   `json:"devices"` // such as "2 cpu, 1 cuda"
	Ranks    *int     `json:"mpi_ranks"`
	Context  *int     `json:"context_length"`
	Checks   []string `json:"checks"` // those of Checks that it plans
	// HasControl says whether its serial control is a cell of the manifest; nil if it names none.
	HasControl *bool `json:"control_in_manifest"`
}
