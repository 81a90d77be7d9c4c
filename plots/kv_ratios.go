package plots

import (
	"slices"
	"strings"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/moeval/moeval/results/kv"
)

// kvRatios is the one figure that documents of KV-cache profiles share. It has no times or bytes, only their ratios.
func kvRatios(m medium, documents kv.Listing) *sheet {
	ratios, base := documents.Ratios(), documents.Base()
	if len(ratios) == 0 {
		return nil
	}
	profiles := slices.Compact(each(ratios, func(r kv.Ratio) string { return r.Name }))
	labels := m.labels(profiles, 110)
	if at := slices.Index(profiles, kv.Dense); at >= 0 {
		labels[at] += " (bytes as fp16)"
	}
	var times, sizes, klds []float64
	for _, r := range ratios {
		times, sizes, klds = append(times, r.Latency...), append(sizes, r.Bytes...), append(klds, r.KLD...)
	}
	scales := []scale{
		scaleFor("latency", "× "+base.Profile, append(times, 1)), scaleFor("bytes", "× "+base.Bytes, append(sizes, 1)),
	}
	if len(klds) > 0 {
		scales = append(scales, scaleFor("mean KLD", "", klds))
	}
	f := &sheet{
		title: "KV profiles against each document's own " + base.Profile + " (left is better)",
		about: "Each profile's latency and bytes as multiples of those of " + base.Profile +
			" in the same document, and its KLD, with a mark for each case",
		panels: ruledPanels(labels, slices.Repeat([]int{1}, len(profiles)),
			each(scales, func(s scale) axis { return s.axis })),
	}
	for i, x := range scales[:2] {
		p := f.panels[i].plot
		p.Add(curve{dashed(grey), plotter.XYs{{X: x.at(1), Y: p.Y.Min}, {X: x.at(1), Y: p.Y.Max}}})
	}
	for _, r := range ratios {
		y := 0.35 - float64(slices.Index(profiles, r.Name)) - 0.7*(float64(r.Document)+0.5)/float64(len(documents))
		for i, values := range [][]float64{r.Latency, r.Bytes, r.KLD} {
			for _, value := range values {
				estimate(f.panels[i].plot, scales[i], y, &value, nil, r.Document)
			}
		}
	}
	names := each(documents, func(k kv.Compared) string { return k.Name })
	for index, label := range m.labels(names, nameWidth) {
		if !slices.ContainsFunc(ratios, func(r kv.Ratio) bool { return r.Document == index }) {
			continue
		}
		about := m.shorten(strings.Join(publicNames(documents[index].Models()), ", "), noteStyle, textWidth*2/5)
		if !slices.ContainsFunc(ratios, func(r kv.Ratio) bool { return r.Document == index && len(r.KLD) > 0 }) {
			about += "; no KLD"
		}
		f.legend = append(f.legend, key(label+" ("+about+")", index))
	}
	unit := base.Profile
	if unit == kv.Exact {
		unit += ": 4-bit, all pages"
	}
	f.legend = append(f.legend, explain(unit, line(dashed(grey))))
	f.height = 110 + legendHeight(f.legend) + vg.Length(len(profiles)*max(22, 11*len(documents)))
	f.note(m, "Not a ranking: each document has its own models, prompts and hardware, and even these ratios depend "+
		"on them.")
	if slices.ContainsFunc(ratios, func(r kv.Ratio) bool { return r.Idle > 0 }) {
		f.note(m, "Some marks are of a profile that was not exercised: the table kv-ratios says which.")
	}
	if slices.ContainsFunc(documents, kv.Compared.HasSharedScores) {
		f.note(m, "Task scores are left out: in DotCache's published document they came from the uncompressed "+
			"model's tokens.")
	}
	return f
}
