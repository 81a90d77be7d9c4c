package plots

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/kv"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/prune"
)

// OfComparison returns the figures for which a comparison has the data, in the order in which to show them.
// What may not be ranked together shares no figure but that of KV-cache profiles' ratios.
func OfComparison(c compare.Comparison) ([]Figure, error) {
	if _, err := json.Marshal(c); err != nil { // NaN has no place on an axis
		return nil, fmt.Errorf("the comparison cannot be drawn: %w", err)
	}
	var figures gallery
	seen := map[string]int{}
	// section returns a function that adds figures about one set of things; kind tells their names from others'.
	section := func(kind, benchmark, subtitle string, apart []string) func(string, func(medium) *sheet) {
		seen[kind]++
		number := seen[kind]
		return func(name string, compose func(medium) *sheet) {
			if benchmark != "" {
				name = benchmark + "-" + name
			}
			name = page.If(number > 1, fmt.Sprint("set", number, "-")) + name
			shortened := func(m medium) string { return m.shorten(subtitle, noteStyle, textWidth) }
			figures.add(name, shortened, func(m medium) *sheet {
				f := compose(m)
				if f != nil && len(apart) > 0 {
					f.note(m, "Not comparable with the first set: "+strings.Join(apart, "; "))
				}
				return f
			})
		}
	}
	benchmarks := []string{results.KLD, results.AIME2025, results.LiveCodeBench, results.LongBench}
	mixed := slices.ContainsFunc(c.Groups, func(group compare.Group) bool {
		return group.Benchmark != c.Groups[0].Benchmark
	})
	for _, group := range c.Groups {
		benchmark := ""
		if mixed && slices.Contains(benchmarks, group.Benchmark) { // a file's name takes no text from a document
			benchmark = group.Benchmark
		}
		subtitle := group.Title
		if group.Ref != "" && !strings.Contains(subtitle, group.Ref) {
			subtitle += "  ·  against ref " + group.Ref
		}
		add := section("runs of "+benchmark, benchmark, subtitle, group.Apart)
		add("kld-size", func(m medium) *sheet { return kldAgainstSize(m, group) })
		add("task-scores", func(m medium) *sheet { return runScores(m, group) })
		add("paired-scores", func(m medium) *sheet { return pairedScores(m, group) })
		add("mean-kld", func(m medium) *sheet { return meanKLDs(m, group) })
		add("paired-kld", func(m medium) *sheet { return pairedDifferences(m, group.Pairs, compare.MeanKLD) })
		add("kld-tails", func(m medium) *sheet { return kldTails(m, group) })
		add("attribution-heat-map", func(m medium) *sheet { return attributionMap(m, group) })
		add("layer-heat-map", func(m medium) *sheet { return errorMap(m, group) })
		add("layer-cosines", func(m medium) *sheet { return runCosines(m, group) })
		add("tier-shares", func(m medium) *sheet { return runTiers(m, group) })
	}
	for _, grades := range c.Grades {
		add := section("grades", "", grades.Title, grades.Apart)
		add("grades", func(m medium) *sheet { return gradeScores(m, grades) })
		add("paired-grades", func(m medium) *sheet { return pairedDifferences(m, grades.Pairs, compare.Score) })
	}
	for _, sweep := range listed[prune.Listing](c.Pruning) {
		add := section("pruning", "", sweep.Name, nil)
		add("pruning-speed", func(m medium) *sheet { return pruningSpeed(m, sweep) })
		add("pruning-size", func(m medium) *sheet { return pruningSize(m, sweep) })
		add("pruning-routing", func(m medium) *sheet { return pruningRouting(m, sweep) })
	}
	documents := listed[kv.Listing](c.KV)
	marks := func(medium) string { return "A mark for each model and context" }
	figures.add("kv-ratios", marks, func(m medium) *sheet { return kvRatios(m, documents) })
	allRows := slices.Concat(each(documents, func(document kv.Compared) []kv.Row { return document.Rows })...)
	profiles := sortedSet(each(allRows, profileName))
	for _, document := range documents {
		subtitle := document.Name
		if document.Hardware != "" {
			subtitle += "  ·  " + document.Hardware
		}
		add := section("kv", "", subtitle, nil)
		add("kv-speed", func(m medium) *sheet {
			return kvSpeed(m, document.Rows, profiles).doubt(m, document, document.Rows)
		})
		for _, part := range kvSections {
			rows := sectionOf(document.Rows, part.name)
			add(part.figure, func(m medium) *sheet {
				return kvCases(m, rows, part.name, profiles).doubt(m, document, rows)
			})
		}
	}
	for _, campaign := range c.Campaigns {
		add := section("campaign", "", campaign.Name, nil)
		add("campaign-coverage", func(m medium) *sheet { return coverage(m, campaign) })
		add("campaign-checks", func(m medium) *sheet { return plannedChecks(m, campaign) })
	}
	return figures, nil
}

// OfSweep returns the figures of a run of the command prune.
func OfSweep(result prune.Result) ([]Figure, error) {
	return OfComparison(compare.Comparison{Pruning: compare.Listed{Listing: &prune.Listing{result.Pruning()}}})
}

// listed returns the documents of a comparison's listing, of which it may have none.
func listed[Documents any](l compare.Listed) (none Documents) {
	if documents, has := any(l.Listing).(*Documents); has {
		return *documents
	}
	return none
}

// runsWith returns the runs that have a figure, with their labels, which are the same in all of a group's figures.
func runsWith(m medium, group compare.Group, has func(compare.Entry) bool) (runs []compare.Entry, labels []string) {
	for i, label := range m.labels(each(group.Entries, func(run compare.Entry) string { return run.Name }), nameWidth) {
		if run := group.Entries[i]; has(run) {
			runs, labels = append(runs, run), append(labels, label)
		}
	}
	return runs, labels
}

// qualify says what a figure of some of a group's KLDs leaves out, and what they are not.
func (f *sheet) qualify(m medium, group compare.Group, shown []compare.Entry) *sheet {
	if slices.ContainsFunc(shown, func(run compare.Entry) bool { return run.LowerBound }) {
		f.note(m, "These KL divergences are lower bounds, from a server's most probable tokens, and are not ranked.")
	}
	return f.partial(m, len(shown), len(group.Entries))
}

func (f *sheet) partial(m medium, shown, all int) *sheet {
	if shown < all {
		f.note(m, fmt.Sprintf("Not shown, for lack of these figures: %d of %d.", all-shown, all))
	}
	return f
}
