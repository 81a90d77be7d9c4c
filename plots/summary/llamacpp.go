package summary

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/moeval/moeval/results"
)

// llamaCpp keeps that tool's labels and decimals, so that the two outputs can be laid side by side.
func (p *sheet) llamaCpp(s *results.LlamaCpp) {
	if s == nil {
		return
	}
	p.heading("As llama-perplexity prints it", "± one standard error, tokens taken as independent")
	number := func(value float64, decimals int) string {
		if value >= 1e6 || value <= -1e6 {
			return three(value)
		}
		return strconv.FormatFloat(value, 'f', decimals, 64)
	}
	row := func(label string, f results.StandardError, decimals int, unit string) []string {
		if f.Error == nil {
			return []string{label, number(f.Value, decimals), unit}
		}
		return []string{label, number(f.Value, decimals), "± " + number(*f.Error, decimals) + " " + unit}
	}
	correlation := []string{"Cor(ln(PPL(Q)), ln(PPL(base)))", "undefined", ""}
	if s.Correlation != nil {
		correlation[1], correlation[2] = number(*s.Correlation, 2), "%"
	}
	p.table("lrl",
		row("Mean PPL(Q)", s.PPLCoder, 6, ""),
		row("Mean PPL(base)", s.PPLRef, 6, ""),
		correlation,
		row("Mean ln(PPL(Q)/PPL(base))", s.LogPPLRatio, 6, ""),
		row("Mean PPL(Q)/PPL(base)", s.PPLRatio, 6, ""),
		row("Mean PPL(Q)-PPL(base)", s.PPLDifference, 6, ""),
		row("Mean KLD", s.MeanKLD, 6, ""),
		row("Mean Δp", s.MeanDeltaP, 3, "%"),
		row("RMS Δp", s.RMSDeltaP, 3, "%"),
		row("Same top p", s.SameTop, 3, "%"))

	names := map[float64]string{100: "Maximum", 50: "Median", 0: "Minimum"}
	for part := range slices.Chunk(s.DeltaPPoints, 7) {
		rows := [][]string{{""}, {"KLD"}, {"Δp %"}}
		for _, point := range part {
			name, divergence := names[point.Percent], ""
			if name == "" {
				name = fmt.Sprintf("%.1f%%", point.Percent)
			}
			if i := slices.IndexFunc(s.KLDPoints, func(k results.Point) bool { return k.Percent == point.Percent }); i >= 0 {
				divergence = number(s.KLDPoints[i].Value, 6)
			}
			for i, cell := range []string{p.dim(fmt.Sprintf("%9s", name)), divergence, number(point.Value, 3)} {
				rows[i] = append(rows[i], cell)
			}
		}
		p.line("")
		p.table("lrrrrrrr"[:len(part)+1], rows...)
	}
}
