package card

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/page"
)

// Row is one model's figures. A nil pointer is one that was not measured.
type Row struct {
	Name   string
	Remark string // what else to know of the model, such as that its activations were rounded
	Rank   int    // from 1; 0 if it has none
	Size   Size
	Bits   *float64

	Perplexity, PerplexityChange *float64

	LowerBound bool // of every KLD
	MeanKLD    *float64
	MeanKLDCI  *metrics.Interval
	Tail       map[float64]float64 // the KLD below which each percentage of the tokens lies

	SameTop, Top5, RMSDeltaP *float64 // in per cent

	Score, ScoreChange *float64 // in points of 100
	ScoreChangeCI      *metrics.Interval

	// These are the ref's, as they were measured beside this model.
	RefPerplexity, RefScore *float64
}

func (r Row) kld(value *float64) string {
	return text(value, page.AtLeast(r.LowerBound, page.ThreeDigits))
}

func (r Row) tail(percent float64) string {
	if value, known := r.Tail[percent]; known {
		return r.kld(&value)
	}
	return ""
}

// Size is a model's, in bytes. Either is 0 if it is unknown. A view has no File, and its Weights stand in.
type Size struct{ File, Weights int64 }

// Rounded has the three digits that the Hub shows. Sizes are compared by it, so that the few bytes by which two files'
// headers differ decide nothing.
func (s Size) Rounded() int64 {
	bytes := float64(cmp.Or(s.File, s.Weights))
	if bytes <= 0 {
		return 0
	}
	unit := math.Pow10(max(0, int(math.Log10(bytes))-2))
	return int64(math.Round(bytes/unit) * unit)
}

// String marks the size of the weights as an estimate of the file's. It is empty if neither is known.
func (s Size) String() string { return page.If(s.estimated(), "≈ ") + page.Size(s.Rounded()) }

func (s Size) estimated() bool { return s.File == 0 && s.Weights > 0 }

const absent = "–"

// Table has the ref's row, and then the others from the largest down. Those that are the best of their size are
// set off.
func (r Result) Table(options Options) page.Table {
	chosen, best := r.columns(options), r.choose().best
	g := page.NewGrid("", r.note(chosen, len(best) > 0))
	add := func(row Row, tone page.Tone) {
		g.Row()
		for _, c := range chosen {
			if c.name == nameColumn {
				g.Label(c.title, row.Name).In(tone)
			} else {
				g.Numeral(c.title, cmp.Or(c.cell(row), absent))
			}
		}
	}
	add(r.refRow(), page.Plain)
	for _, index := range r.bySize(-1) {
		tone := page.Plain
		if slices.Contains(best, index) {
			tone = page.Strong
		}
		add(r.Rows[index], tone)
	}
	return g.Table()
}

// bySize returns the places of the rows, ascending for a sign of 1 and descending for -1. Within a size, the best is
// first.
func (r Result) bySize(sign int) []int {
	order := make([]int, len(r.Rows))
	for index := range order {
		order[index] = index
	}
	slices.SortStableFunc(order, func(a, b int) int {
		first, second := r.Rows[a], r.Rows[b]
		return cmp.Or(sign*cmp.Compare(first.Size.Rounded(), second.Size.Rounded()), first.Rank-second.Rank)
	})
	return order
}

// refRow gives the ref the figures of a model that is compared with itself.
func (r Result) refRow() Row {
	ref := r.Ref
	for _, row := range r.Rows {
		ref.Perplexity, ref.Score = cmp.Or(ref.Perplexity, row.RefPerplexity), cmp.Or(ref.Score, row.RefScore)
		if row.MeanKLD != nil {
			ref.MeanKLD, ref.RMSDeltaP, ref.PerplexityChange = new(0.0), new(0.0), new(0.0)
			ref.SameTop, ref.Top5 = new(100.0), new(100.0)
			ref.Tail = map[float64]float64{50: 0, 90: 0, 99: 0, 99.9: 0, 100: 0}
		}
	}
	return ref
}

// note explains the table's marks, and gives the rows' remarks.
func (r Result) note(chosen []column, hasBest bool) string {
	rows := append([]Row{r.Ref}, r.Rows...)
	marks := func(mark string) bool {
		return slices.ContainsFunc(chosen, func(c column) bool {
			isMarked := func(row Row) bool { return strings.HasPrefix(c.cell(row), mark) }
			return c.name != nameColumn && slices.ContainsFunc(rows, isMarked)
		})
	}
	shows := func(name string) bool {
		return slices.ContainsFunc(chosen, func(c column) bool { return c.name == name })
	}
	sentences := []string{
		page.If(hasBest, "A name in bold has the "+r.merit()+" up to its size."),
		page.If(marks("≈"), "≈ marks a size that is estimated from the weights, where no file was measured."),
		page.If(marks("≥"), "≥ marks a lower bound, from a server that lists only its likeliest tokens."),
		page.If(shows("ppl"),
			r.refRange("perplexity", page.FiveDigits, func(r Row) *float64 { return r.RefPerplexity })),
		page.If(shows(scoreColumn), r.refRange("score", page.OneDecimal, func(r Row) *float64 { return r.RefScore })),
	}
	var remarks page.Grouping
	for _, row := range rows {
		if row.Remark != "" {
			remarks.Add(row.Remark, row.Name)
		}
	}
	for remark, names := range remarks.All() {
		sentences = append(sentences, page.And(names)+": "+remark+".")
	}
	return page.Join(" ", sentences...)
}

// refRange is empty unless a figure of the ref's differs among the rows' runs.
func (r Result) refRange(figure string, show page.Format, read func(Row) *float64) string {
	var values []float64
	for _, row := range r.Rows {
		if value := read(row); value != nil {
			values = append(values, *value)
		}
	}
	if len(values) == 0 || show(slices.Min(values)) == show(slices.Max(values)) {
		return ""
	}
	return "The reference was measured beside each " + r.Noun() + ", and its " + figure + " ranged from " +
		show(slices.Min(values)) + " to " + show(slices.Max(values)) + "."
}
