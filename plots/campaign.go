package plots

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"

	"github.com/moeval/moeval/results/compare"
)

// countMap shows counts of a campaign's cells, with a row for each of its models.
func countMap(m medium, campaign compare.Campaign, label string, columns []string, counts [][]int) (h heat) {
	h.rows, h.absent, h.digits = m.labels(campaign.Models, nameWidth), "none planned", -1
	for _, row := range counts {
		h.cells = append(h.cells, each(row, func(count int) *float64 {
			if count == 0 {
				return nil
			}
			return new(float64(count))
		}))
	}
	// A set of backends, such as CPU+CUDA, takes a line for each.
	width := (textWidth-nameWidth)/vg.Length(min(24, len(columns))) - 2
	h.columns = columnAxis(label, each(columns, func(column string) string {
		return strings.Join(each(strings.SplitAfterN(column, "+", 4), func(part string) string {
			return m.shorten(part, noteStyle, width)
		}), "\n")
	}))
	h.colours = scale{axis: linearAxis("planned cells", 0, slices.Max(append(amountsOf(h.cells), 4)))}
	return h
}

func coverage(m medium, campaign compare.Campaign) *sheet {
	if len(campaign.Models) == 0 || len(campaign.Backends) == 0 {
		return nil
	}
	return countMap(m, campaign, "backends", campaign.Backends, campaign.Coverage).
		sheet(fmt.Sprintf("What the campaign's %d cells cover (a plan, not outcomes)", len(campaign.Cells)),
			"The number of planned cells for each model on each set of backends")
}

func plannedChecks(m medium, campaign compare.Campaign) *sheet {
	if len(campaign.Models) == 0 {
		return nil
	}
	counts := each(campaign.Models, func(model string) []int {
		return each(compare.Checks, func(check string) (count int) {
			for _, cell := range campaign.Cells {
				if cell.Model == model && slices.Contains(cell.Checks, check) {
					count++
				}
			}
			return count
		})
	})
	return countMap(m, campaign, "check", compare.Checks, counts).
		sheet("Which checks the campaign plans for each model",
			"The number of cells that plan each kind of check, by model")
}
