package compare

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/secrets"
	"github.com/moeval/moeval/results/comparison"
	"github.com/moeval/moeval/results/manifest"
)

// coverage says what a manifest plans.
func coverage(plan manifest.Manifest, source string) comparison.Campaign {
	campaign := comparison.Campaign{Name: shortName(source), Source: source, Revision: plan.Revision}
	known := secrets.FromEnvironment() // a model's URL may end in a token
	for _, planned := range plan.Cells {
		cell := summarise(planned)
		cell.ID, cell.Model = known.Hide(cell.ID), known.Hide(cell.Model)
		if runtime := planned.Configuration.Runtime; runtime != nil && runtime.Generation.SerialControl != "" {
			cell.HasControl = new(slices.ContainsFunc(plan.Cells, func(other manifest.Cell) bool {
				return other.Configuration.ID == runtime.Generation.SerialControl
			}))
		}
		campaign.Cells = append(campaign.Cells, cell)
		campaign.Models, campaign.Backends = append(campaign.Models, cell.Model), append(campaign.Backends, cell.Backends)
	}
	slices.Sort(campaign.Models)
	slices.SortFunc(campaign.Backends, func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(a, "+"), strings.Count(b, "+")), cmp.Compare(a, b))
	})
	campaign.Models, campaign.Backends = slices.Compact(campaign.Models), slices.Compact(campaign.Backends)
	for range campaign.Models {
		campaign.Coverage = append(campaign.Coverage, make([]int, len(campaign.Backends)))
	}
	for _, cell := range campaign.Cells {
		campaign.Coverage[slices.Index(campaign.Models, cell.Model)][slices.Index(campaign.Backends, cell.Backends)]++
	}
	return campaign
}

func summarise(planned manifest.Cell) comparison.Cell {
	const unnamed = "unnamed"
	configuration := planned.Configuration
	endToEnd, runtime := cmp.Or(configuration.EndToEnd, &manifest.EndToEnd{}), cmp.Or(configuration.Runtime, &manifest.Runtime{})
	var devices []string
	for _, name := range slices.Sorted(maps.Keys(endToEnd.Planning.DeviceCounts)) {
		devices = append(devices, fmt.Sprint(endToEnd.Planning.DeviceCounts[name], " ", name))
	}
	cell := comparison.Cell{
		ID: configuration.ID, Model: path.Base(strings.ReplaceAll(cmp.Or(configuration.Model, unnamed), `\`, "/")),
		Backends: cmp.Or(planned.Backends, unnamed), Strategy: endToEnd.Planning.Strategy, Devices: strings.Join(devices, ", "),
		Ranks: endToEnd.Planning.Ranks,
	}
	if endToEnd.ContextLength != 0 {
		cell.Context = &endToEnd.ContextLength
	}
	plans := map[string]bool{
		"e2e": configuration.EndToEnd != nil, "tools": endToEnd.ToolCalling == "required", "runtime": configuration.Runtime != nil,
		"speculation": cmp.Or(runtime.Generation.Speculation, "off") != "off",
		"movement":    endToEnd.MovementEvidence == "required" || runtime.MovementEvidence == "required",
		"benchmark":   configuration.Benchmark != nil, "cross-host": len(configuration.CrossHost) > 0,
	}
	cell.Checks = slices.DeleteFunc(slices.Clone(comparison.Checks), func(check string) bool { return !plans[check] })
	return cell
}
