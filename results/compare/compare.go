package compare

import (
	"fmt"
	"slices"

	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/results"
)

// Compare groups, ranks and pairs what was read.
func (in *Inputs) Compare() Comparison {
	c := Comparison{
		FormatVersion: FormatVersion, Kind: Kind, Inputs: in.sources,
		Groups: in.groups(), Grades: in.gradeGroups(),
		Pruning: Listed{Listing: in.listings.Pruning}, KV: Listed{Listing: in.listings.KV},
		Campaigns: slices.Clone(in.campaigns), Card: in.cardOptions(),
	}
	for _, saved := range in.saved {
		in.repeat(saved)
		for _, group := range saved.Groups {
			c.Groups = append(c.Groups, group.Labelled())
		}
		c.Grades, c.Campaigns = append(c.Grades, saved.Grades...), append(c.Campaigns, saved.Campaigns...)
	}
	number(len(c.Groups), func(i int) *string { return &c.Groups[i].Title })
	number(len(c.Grades), func(i int) *string { return &c.Grades[i].Title })
	number(len(c.Campaigns), func(i int) *string { return &c.Campaigns[i].Name })
	for _, listing := range c.listings() {
		items := listing.Items()
		number(len(items), func(i int) *string { return items[i].Name })
	}
	sentences, warnings := c.judgeOthers()
	c.Verdict = append(c.judgeRuns(), sentences...)
	in.warn(warnings...)
	c.Warnings = in.warnings
	c.Caveats = caveat.Among(slices.Concat(carriedCaveats(c), in.warnings))
	return c
}

// number tells equal titles apart: the second is "title (2)".
func number(count int, title func(int) *string) {
	taken := map[string]bool{}
	for i := range count {
		own := title(i)
		for stem, next := *own, 2; taken[*own]; next++ {
			*own = fmt.Sprintf("%s (%d)", stem, next)
		}
		taken[*own] = true
	}
}

// caveatsOf returns a document's caveats, or if it lacks the key, those in its run.json. record may be nil.
func caveatsOf(document keys, record *results.Run, coder string) []string {
	own := valueOf[[]string](document, "caveats")
	switch {
	case own != nil:
		return *own
	case record != nil:
		return caveat.Stored(record.Warnings, record.Settings, coder)
	}
	return nil
}

// carriedCaveats gathers those of every result in a comparison.
func carriedCaveats(c Comparison) []string {
	var lists []caveat.List
	var sources []string
	known := map[[2]string]bool{} // a suite's result is in two groups
	for _, item := range c.items() {
		key := [2]string{*item.Name, item.Source}
		if !known[key] {
			lists = append(lists, caveat.List{Name: *item.Name, Caveats: item.Caveats})
			sources = append(sources, item.Source)
		}
		known[key] = true
	}
	distinct(len(lists), func(i int) (*string, string) { return &lists[i].Name, sources[i] })
	return caveat.Join(lists)
}

// repeat takes over the warnings of an earlier comparison whose tables stand as they are.
func (in *Inputs) repeat(saved Comparison) {
	in.warn(saved.Warnings...)
	isProbe := func(g Group) bool { return g.Benchmark == results.AIME2025 && g.Mode == "probe" }
	if saved.Caveats == nil && slices.ContainsFunc(saved.Groups, isProbe) { // it is the first release's
		in.warnf("an earlier comparison's KLDs on AIME's probe include the built-in code passages: " +
			"compare its runs again for those of the problems")
	}
}
