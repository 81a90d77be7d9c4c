package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/secrets"
	"github.com/moeval/moeval/results/campaign"
)

// coverage says what a manifest plans.
func coverage(plan campaign.Manifest, source string) Campaign {
	covered := Campaign{Name: ShortName(source), Source: source, Revision: plan.Revision}
	known := secrets.FromEnvironment() // a model's URL may end in a token
	for _, planned := range plan.Cells {
		cell := summarise(planned)
		cell.ID, cell.Model = known.Hide(cell.ID), known.Hide(cell.Model)
		if runtime := planned.Configuration.Runtime; runtime != nil && runtime.Generation.SerialControl != "" {
			cell.HasControl = new(plan.Index(runtime.Generation.SerialControl) >= 0)
		}
		covered.Cells = append(covered.Cells, cell)
		covered.Models, covered.Backends = append(covered.Models, cell.Model), append(covered.Backends, cell.Backends)
	}
	slices.Sort(covered.Models)
	slices.SortFunc(covered.Backends, func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(a, "+"), strings.Count(b, "+")), cmp.Compare(a, b))
	})
	covered.Models, covered.Backends = slices.Compact(covered.Models), slices.Compact(covered.Backends)
	for range covered.Models {
		covered.Coverage = append(covered.Coverage, make([]int, len(covered.Backends)))
	}
	for _, cell := range covered.Cells {
		covered.Coverage[slices.Index(covered.Models, cell.Model)][slices.Index(covered.Backends, cell.Backends)]++
	}
	return covered
}

func summarise(planned campaign.CellPlan) Cell {
	const unnamed = "unnamed"
	configuration := planned.Configuration
	endToEnd := cmp.Or(configuration.EndToEnd, &campaign.EndToEndPlan{})
	runtime := cmp.Or(configuration.Runtime, &campaign.RuntimePlan{})
	var devices []string
	for _, name := range slices.Sorted(maps.Keys(endToEnd.Planning.DeviceCounts)) {
		devices = append(devices, fmt.Sprint(endToEnd.Planning.DeviceCounts[name], " ", name))
	}
	cell := Cell{
		ID: configuration.ID, Model: campaign.BaseName(cmp.Or(configuration.Model, unnamed)),
		Backends: cmp.Or(planned.Backends, unnamed), Strategy: endToEnd.Planning.Strategy,
		Devices: strings.Join(devices, ", "), Ranks: endToEnd.Planning.Ranks,
	}
	if endToEnd.ContextLength != 0 {
		cell.Context = &endToEnd.ContextLength
	}
	plans := map[string]bool{
		"e2e": configuration.EndToEnd != nil, "tools": endToEnd.ToolCalling == "required",
		"runtime":     configuration.Runtime != nil,
		"speculation": runtime.Generation.Speculates(),
		"movement":    endToEnd.MovementEvidence == "required" || runtime.MovementEvidence == "required",
		"benchmark":   configuration.Benchmark != nil, "cross-host": len(configuration.CrossHost) > 0,
	}
	cell.Checks = slices.DeleteFunc(slices.Clone(Checks), func(check string) bool { return !plans[check] })
	return cell
}
