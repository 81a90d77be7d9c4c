package compare

import (
	"slices"

	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/results"
)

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
	for _, warning := range saved.Warnings {
		in.warnf("%s", warning)
	}
	if saved.Caveats != nil {
		return
	}
	// It is the first release's.
	isProbe := func(g Group) bool { return g.Benchmark == results.AIME2025 && g.Mode == "probe" }
	if slices.ContainsFunc(saved.Groups, isProbe) {
		in.warnf("an earlier comparison's KLDs on AIME's probe include the built-in code passages: " +
			"compare its runs again for those of the problems")
	}
}
