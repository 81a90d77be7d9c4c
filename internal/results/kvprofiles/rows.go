package kvprofiles

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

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
