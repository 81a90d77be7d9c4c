package kv

import (
	"cmp"
	"slices"

	"github.com/moeval/moeval/results/page"
)

// place tells a case from the others of its document.
type place struct {
	Section, Model string
	Context        int
}

func (r Row) place() place { return place{r.Section, r.Model, r.Context} }

// Ratio holds a profile's latencies and bytes as multiples of those of a base on the same cases. Unlike the
// amounts, these can be set beside another document's.
type Ratio struct {
	Document       int // its index in the Listing
	Name           string
	Latency, Bytes []float64
	KLD            []float64 // from Dense, whatever the base
	Idle           int       // cases in which it was NotExercised
}

// against lists by name every profile that shares a case with base, which is Exact or Dense. The cases are those of
// backend_truth, or for a profile that is not there, those of the other sections. The bytes of Dense, which holds
// float32, are taken as what it would hold in float16.
func against(base string, rows []Row) (all []Ratio) {
	bases, inTruth := map[place]Row{}, map[string]bool{}
	rows = slices.Clone(rows)
	for i := range rows {
		if rows[i].Name == Dense {
			rows[i].ResidentBytes = rows[i].HalfBytes
		}
		row := rows[i]
		if row.Name == base {
			bases[row.place()] = row
		}
		inTruth[row.Name] = inTruth[row.Name] || row.Section == BackendTruth
	}
	over := func(ratios []float64, own, unit *float64) []float64 {
		if own == nil || unit == nil || *unit <= 0 {
			return ratios
		}
		return append(ratios, *own / *unit)
	}
	for _, row := range rows {
		unit, found := bases[row.place()]
		if !found || row.Name == Dense && base == Dense || inTruth[row.Name] && row.Section != BackendTruth {
			continue
		}
		at, known := slices.BinarySearchFunc(all, row.Name, func(r Ratio, name string) int {
			return cmp.Compare(r.Name, name)
		})
		if !known {
			all = slices.Insert(all, at, Ratio{Name: row.Name})
		}
		r := &all[at]
		r.Latency = over(r.Latency, row.LatencyMilliseconds, unit.LatencyMilliseconds)
		r.Bytes = over(r.Bytes, page.Float(row.ResidentBytes), page.Float(unit.ResidentBytes))
		if row.MeanKLD != nil {
			r.KLD = append(r.KLD, *row.MeanKLD)
		}
		if row.Has(NotExercised) {
			r.Idle++
		}
	}
	return slices.DeleteFunc(all, func(r Ratio) bool { return len(r.Latency)+len(r.Bytes) == 0 })
}

// Base is what each document's latencies and bytes are divided by, so that they can stand side by side.
type Base struct {
	Profile string
	Bytes   string // what a ratio of bytes is a multiple of
}

// Base is dense if moeval wrote every document, and else exact, since the published one has no dense.
func (l *Listing) Base() Base {
	if slices.ContainsFunc(*l, func(d Compared) bool { return !d.Own }) {
		return Base{Exact, Exact}
	}
	return Base{Dense, "dense fp16"}
}

// Ratios lists them by profile, and then by document. It is empty unless two documents or more have some.
func (l *Listing) Ratios() (ratios []Ratio) {
	for index, document := range *l {
		for _, ratio := range against(l.Base().Profile, document.Rows) {
			ratio.Document = index
			ratios = append(ratios, ratio)
		}
	}
	if len(ratios) == 0 || ratios[0].Document == ratios[len(ratios)-1].Document {
		return nil
	}
	slices.SortStableFunc(ratios, func(a, b Ratio) int { return cmp.Compare(a.Name, b.Name) })
	return ratios
}

func (l *Listing) ratioTable() page.Table {
	base := l.Base()
	note := "The least and the most over each document's cases: those of backend_truth, " +
		"or of the other sections for a profile that is not there. " +
		"Latency is a multiple of that of " + base.Profile + ", and bytes of those of " + base.Bytes + ". " +
		"Dense's bytes are counted as fp16, and KLD is from dense. " +
		"Profiles are matched by name, and every figure depends on its document's models, prompts, hardware and " +
		"kernels."
	g := page.NewGrid("KV-cache profiles against each document's own "+base.Profile, note)
	extremes := func(title, key string, values []float64) {
		var least, most *float64
		if len(values) > 0 {
			least, most = new(slices.Min(values)), new(slices.Max(values))
		}
		g.Number(title, page.ThreeDigits, least).Key(key+"_min").Number("to", page.ThreeDigits, most).Key(key + "_max")
	}
	for _, r := range l.Ratios() {
		g.Row().Label("profile", r.Name).Label("document", (*l)[r.Document].Name)
		extremes("latency ×", "latency_ratio", r.Latency)
		extremes("bytes ×", "bytes_ratio", r.Bytes)
		extremes("mean KLD", "mean_kld", r.KLD)
		g.Text("verdict", page.If(r.Idle > 0, NotExercised+" in "+page.Count(r.Idle, "case"))).Key("verdicts")
	}
	return g.Table().Named("kv-ratios")
}
