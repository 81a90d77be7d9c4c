// Package kvprofiles holds the document of KV-cache profiles: measurements by section, model, context and profile.
package kvprofiles

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/moeval/moeval/metrics"
)

// The sections' names.
const (
	BackendTruth  = "backend_truth"
	CompactTask   = "compact_task"
	LongBenchMini = "longbench_mini"
)

// Document is the whole file.
type Document struct {
	BackendTruth  Section `json:"backend_truth"`
	CompactTask   Section `json:"compact_task"`
	LongBenchMini Section `json:"longbench_mini"`
}

// Section holds cases by model, then by context length in tokens.
type Section map[string]map[string]Case

// Case is one prompt under several profiles.
type Case struct {
	OutputMatch map[string]*bool   `json:"output_match,omitempty"` // by profile
	Task        string             `json:"task_name,omitempty"`
	Dataset     string             `json:"dataset,omitempty"`
	Profiles    map[string]Profile `json:"profiles"`
}

// Profile is what one profile did on a case; nil is "not measured".
type Profile struct {
	LatencyMilliseconds  *float64          `json:"latency_ms,omitempty"`
	ResidentBytes        *int64            `json:"resident_bytes,omitempty"`
	M3Fraction           *float64          `json:"m3_fraction,omitempty"`
	SelectorMicroseconds *float64          `json:"selector_us,omitempty"`
	TokenCount           *int              `json:"token_count,omitempty"`
	MeanKLD              *float64          `json:"mean_kld,omitempty"`
	MeanKLDCI            *metrics.Interval `json:"mean_kld_ci95,omitempty"`
	Top1                 *float64          `json:"top1_agreement_pct,omitempty"`
	Success              *bool             `json:"success,omitempty"`
	F1                   *float64          `json:"qa_f1,omitempty"` // from 0 to 1
	Text                 *string           `json:"text,omitempty"`
}

// Row is a profile's measurements with their place in the document.
type Row struct {
	Section     string `json:"section"`
	Model       string `json:"model"`
	Context     int    `json:"context"`
	Name        string `json:"profile"`
	Task        string `json:"task,omitempty"` // or dataset
	OutputMatch *bool  `json:"output_match"`
	Profile
}

// Rows lists the document by section, model, context and profile.
func (d Document) Rows() ([]Row, error) {
	var all []Row
	for _, section := range []struct {
		name   string
		models Section
	}{{BackendTruth, d.BackendTruth}, {CompactTask, d.CompactTask}, {LongBenchMini, d.LongBenchMini}} {
		var rows []Row
		for model, contexts := range section.models {
			for _, key := range slices.Sorted(maps.Keys(contexts)) {
				context, err := strconv.Atoi(key)
				if err != nil || context < 1 {
					return nil, fmt.Errorf("%s.%s has the context %q, which is no number of tokens", section.name, model, key)
				}
				item := contexts[key]
				for name, profile := range item.Profiles {
					rows = append(rows, Row{section.name, model, context, name, cmp.Or(item.Task, item.Dataset), item.OutputMatch[name], profile})
				}
			}
		}
		slices.SortStableFunc(rows, func(a, b Row) int {
			return cmp.Or(cmp.Compare(a.Model, b.Model), cmp.Compare(a.Context, b.Context), cmp.Compare(a.Name, b.Name))
		})
		all = append(all, rows...)
	}
	return all, nil
}
