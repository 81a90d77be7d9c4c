package compare

import (
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/card"
)

// FormatVersion is the version of the document. Keys may be added within a version.
const FormatVersion = 1

// Kind is the value of a Comparison's key "kind", by which it is recognised.
const Kind = "comparison"

// Comparison is result.json of a comparison. Any of its sections may be empty.
// Texts are raw, and a nil pointer means "not measured" or "not known".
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
	Pruning   Listed     `json:"pruning"`
	KV        Listed     `json:"kv"`
	Campaigns []Campaign `json:"campaigns"`

	// Card is what the runs' own --title and --columns agree on. It is not saved.
	Card card.Options `json:"-"`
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

// Check finds in a comparison that was read from a file what those who show it take for granted.
func (c Comparison) Check() error {
	if len(c.Groups)+len(c.Grades)+len(c.Pruning.saved)+len(c.KV.saved)+len(c.Campaigns) == 0 {
		return errors.New("it compares nothing")
	}
	for _, group := range c.Groups {
		incomplete := func(e Entry) bool {
			unranked := group.RankedBy == MeanKLD && e.MeanKLD == nil || group.RankedBy == Score && len(e.Scores) == 0
			return unranked || e.Pareto != nil && e.Bytes == nil
		}
		if len(group.Entries) == 0 || group.has(incomplete) {
			return fmt.Errorf("%q lacks runs, or the figures that rank them", group.Title)
		}
	}
	if slices.ContainsFunc(c.Grades, func(g Grades) bool { return len(g.Entries) == 0 }) {
		return errors.New("one of its sections has no rows")
	}
	for _, campaign := range c.Campaigns {
		if len(campaign.Cells) == 0 || len(campaign.Coverage) != len(campaign.Models) ||
			slices.ContainsFunc(campaign.Coverage, func(row []int) bool { return len(row) != len(campaign.Backends) }) {
			return fmt.Errorf("the coverage of %q does not fit its models and back ends", campaign.Name)
		}
	}
	return nil
}

// GateScopes lists the rows to each of which a bare key of --fail-if applies.
func (Comparison) GateScopes() []string {
	return []string{
		"groups.*.runs.*", "groups.*.pairs.*", "grades.*.results.*", "grades.*.pairs.*",
		"pruning.*.variants.*", "kv.*.rows.*", "campaigns.*.cells.*",
	}
}
