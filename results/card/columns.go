package card

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/page"
)

// column is one that a card's table can have.
type column struct {
	name, title string
	cell        func(Row) string // empty if the figure is absent
	meaning     string           // empty if the title says enough
}

// The columns that the code picks out.
const (
	nameColumn  = "name"
	meanColumn  = "kld"
	tailColumn  = "kld-99.9"
	scoreColumn = "score"
)

var (
	textColumns = []string{nameColumn, "size", "bits", "ppl", meanColumn, tailColumn, "same-top", "rms-dp"}
	// scoreColumns take their place where the models wrote answers.
	scoreColumns = []string{
		nameColumn, "size", "bits", scoreColumn, "score-change", "score-interval", meanColumn, "same-top",
	}
)

var columns = []column{
	{nameColumn, "Name", func(r Row) string { return r.Name }, ""},
	{"size", "Size", func(r Row) string { return r.Size.String() }, ""},
	{"bits", "Bits per weight", func(r Row) string { return text(r.Bits, page.TwoDecimals) }, ""},
	{"ppl", "Perplexity", func(r Row) string { return text(r.Perplexity, page.FiveDigits) },
		"how much the text surprises the model. Lower is better, but a damaged model can score lower by chance."},
	{"ppl-change", "Δ perplexity", func(r Row) string { return text(r.PerplexityChange, page.Signed) },
		"the model's perplexity minus the reference's."},
	{meanColumn, "Mean KLD", func(r Row) string { return r.kld(r.MeanKLD) },
		"the KL divergence of the model's next-token probabilities from the reference's, averaged over the tokens. " +
			"0 is identical, and lower is better."},
	{"kld-interval", "95 % interval", func(r Row) string { return span(r.MeanKLDCI, page.ThreeDigits) },
		"where the mean KLD may lie on more text of this kind."},
	{"kld-median", "Median KLD", func(r Row) string { return r.tail(50) }, "the KL divergence on a typical token."},
	{"kld-90", "90 % KLD", func(r Row) string { return r.tail(90) }, "one token in ten has a larger KL divergence."},
	{"kld-99", "99 % KLD", func(r Row) string { return r.tail(99) },
		"one token in a hundred has a larger KL divergence."},
	{tailColumn, "99.9 % KLD", func(r Row) string { return r.tail(99.9) },
		"one token in a thousand has a larger KL divergence, so it shows the rare, large errors."},
	{"kld-max", "Max KLD", func(r Row) string { return r.tail(100) }, "the KL divergence on the worst token."},
	{"same-top", "Same top token (%)", func(r Row) string { return text(r.SameTop, page.Percent) },
		"how often the model's likeliest next token is the reference's. Higher is better."},
	{"top-5", "In top 5 (%)", func(r Row) string { return text(r.Top5, page.Percent) },
		"how often the reference's likeliest next token is among the model's five likeliest."},
	{"rms-dp", "RMS Δp (%)", func(r Row) string { return text(r.RMSDeltaP, page.TwoDecimals) },
		"the typical (root mean square) change in the probability of the text's true next token. Lower is better."},
	{scoreColumn, "Score", func(r Row) string { return text(r.Score, page.OneDecimal) },
		"the result on the problems, from 0 to 100."},
	{"score-change", "Score change", func(r Row) string { return text(r.ScoreChange, page.Points) },
		"the model's score minus the reference's, on the same problems."},
	{"score-interval", "95 % interval of the change",
		func(r Row) string { return span(r.ScoreChangeCI, page.SignedDecimal) },
		"if it includes 0, the change may be noise."},
}

func text(value *float64, show page.Format) string {
	if value == nil {
		return ""
	}
	return show(*value)
}

func span(interval *metrics.Interval, show page.Format) string {
	if interval == nil {
		return ""
	}
	return show(interval[0]) + " to " + show(interval[1])
}

// ColumnNames lists all that a table can have.
func ColumnNames() (names []string) {
	for _, c := range columns {
		names = append(names, c.name)
	}
	return names
}

// CheckColumns refuses a list that names no column, an unknown one, or one twice. Its errors are predicates.
func CheckColumns(names []string) error {
	known := ColumnNames()
	if len(names) == 0 {
		return errors.New("names no column: choose among " + strings.Join(known, ", "))
	}
	for index, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("has no column %q: choose among %s", name, strings.Join(known, ", "))
		} else if slices.Contains(names[:index], name) {
			return fmt.Errorf("names %s twice", name)
		}
	}
	return nil
}

// columns returns those that the user chose, or else the usual ones.
func (r Result) columns(options Options) (chosen []column) {
	names := options.Columns
	if names == nil {
		names = r.usualColumns()
	}
	if !slices.Contains(names, nameColumn) {
		names = append([]string{nameColumn}, names...)
	}
	for _, name := range names {
		chosen = append(chosen, r.Method.qualify(columnNamed(name)))
	}
	return chosen
}

func columnNamed(name string) column { return columns[slices.Index(ColumnNames(), name)] }

// usualColumns leaves out those for which no coder has a figure.
func (r Result) usualColumns() []string {
	names := textColumns
	if r.Method.Generated {
		names = scoreColumns
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !r.fills(columnNamed(name)) })
}

// ForScreens puts the figure that ranks the rows next to their sizes, where a phone shows it unscrolled, unless the
// user has chosen the columns.
func (r Result) ForScreens(options Options) Options {
	if options.Columns != nil {
		return options
	}
	first := []string{nameColumn, "size", scoreColumn, meanColumn}
	isLater := func(name string) bool { return !slices.Contains(first, name) }
	isFirst := func(name string) bool { return slices.Contains(first, name) }
	options.Columns = slices.DeleteFunc(r.usualColumns(), isLater)
	options.Columns = append(options.Columns, slices.DeleteFunc(r.usualColumns(), isFirst)...)
	return options
}

func (r Result) fills(c column) bool {
	return slices.ContainsFunc(r.Rows, func(row Row) bool { return c.cell(row) != "" })
}

// qualify makes a column say what its figures are worth.
func (m Method) qualify(c column) column {
	const tailTokens = 10_000 // which put ten beyond the 99.9 % point
	switch {
	case c.name == tailColumn && m.Tokens > 0 && m.Tokens < tailTokens:
		c.meaning += " With under " + page.Count(tailTokens, "token") + " it is rough."
	case c.name == scoreColumn && m.Probed:
		c.title = "Quick check"
		c.meaning = "from 0 to 100, on answers that are asked for at once. It is not accuracy."
	case c.name == scoreColumn && m.Generated && cmp.Or(m.ScoreName, "score") != "score":
		c.title = "Score (" + m.ScoreName + ")"
	}
	return c
}

func (r Result) explanations(options Options) (facts page.Facts) {
	for _, c := range r.columns(options) {
		facts.Add(c.title, page.If(r.fills(c), c.meaning))
	}
	return facts
}
