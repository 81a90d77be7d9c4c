package plots

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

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
	section := func(
		kind, benchmark string, subtitle func(medium) string, apart []string,
	) func(string, func(medium) *sheet) {
		seen[kind]++
		number := seen[kind]
		return func(name string, compose func(medium) *sheet) {
			if benchmark != "" {
				name = benchmark + "-" + name
			}
			name = page.If(number > 1, fmt.Sprint("set", number, "-")) + name
			figures.add(name, subtitle, func(m medium) *sheet {
				f := compose(m)
				if f != nil && len(apart) > 0 {
					f.note(m, "Not comparable with the first set: "+whyApart(c, apart))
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
		group := group.Labelled()
		subtitle := func(m medium) string { return groupSubtitle(m, group) }
		add := section("runs of "+benchmark, benchmark, subtitle, group.Apart)
		add("kld-size", func(m medium) *sheet { return kldAgainstSize(m, group) })
		add("task-scores", func(m medium) *sheet { return runScores(m, group) })
		add("paired-scores", func(m medium) *sheet { return pairedScores(m, group) })
		add("mean-kld", func(m medium) *sheet { return meanKLDs(m, group) })
		add("paired-kld", func(m medium) *sheet { return pairingOfRuns(m, group).sheet(m, compare.MeanKLD) })
		add("kld-tails", func(m medium) *sheet { return kldTails(m, group) })
		add("kld-position", func(m medium) *sheet { return byPosition.ofGroup(m, group) })
		add("kld-confidence", func(m medium) *sheet { return byConfidence.ofGroup(m, group) })
		add("attribution-heat-map", func(m medium) *sheet { return attributionMap(m, group) })
		add("layer-heat-map", func(m medium) *sheet { return errorMap(m, group) })
		add("layer-cosines", func(m medium) *sheet { return runCosines(m, group) })
		add("tier-shares", func(m medium) *sheet { return runTiers(m, group) })
	}
	for _, grades := range c.Grades {
		add := section("grades", "", fitted(grades.Title), grades.Apart)
		add("grades", func(m medium) *sheet { return gradeScores(m, grades) })
		add("paired-grades", func(m medium) *sheet { return pairingOfGrades(m, grades).sheet(m, compare.Score) })
	}
	for _, sweep := range listed[prune.Listing](c.Pruning) {
		add := section("pruning", "", fitted(sweep.Name), nil)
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
		subtitle := page.Join(separator, document.Name, document.Hardware)
		add := section("kv", "", fitted(subtitle), nil)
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
		add := section("campaign", "", fitted(campaign.Name), nil)
		add("campaign-coverage", func(m medium) *sheet { return coverage(m, campaign) })
		add("campaign-checks", func(m medium) *sheet { return plannedChecks(m, campaign) })
	}
	return figures, nil
}

// fitted is a subtitle that is cut to the figure's width.
func fitted(subtitle string) func(medium) string {
	return func(m medium) string { return m.shorten(subtitle, noteStyle, textWidth) }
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

// groupSubtitle says what the runs were compared with, and on what.
func groupSubtitle(m medium, group compare.Group) string {
	data := page.Join(", ", page.If(group.Benchmark != results.KLD, group.Benchmark), m.dataName(group.DataSource))
	counts := sortedSet(each(group.Entries, func(run compare.Entry) int {
		if run.Headline != nil {
			return run.Headline.ScoredTokens
		}
		return *cmp.Or(run.ScoredTokens, new(0))
	}))
	if len(counts) == 1 && counts[0] > 0 && group.Benchmark == results.KLD {
		data = page.Join(", ", data, page.Count(counts[0], "token"))
	}
	data = page.Join(separator, data, page.If(group.Benchmark != results.KLD, modeWords[group.Mode]))
	if group.Ref == "" {
		return data
	}
	const lead = "Compared with the reference, "
	ref := m.shorten(modelName(group.Ref), noteStyle, textWidth-noteStyle.Width(lead+separator+data))
	return page.Join(separator, lead+ref, data)
}

func (f *sheet) partial(m medium, shown, all int) *sheet {
	if shown < all {
		f.note(m, fmt.Sprintf("Not shown, for lack of these figures: %d of %d.", all-shown, all))
	}
	return f
}
