package summary

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/wording"
)

// entrant is one coder's block of one benchmark.
type entrant struct {
	document results.Document
	*results.Block
	score results.Score // if the models generated
}

// WriteRanking lists several coders of one run in a table for each benchmark: the best paired change first where
// they generated, else the closest to the ref. groups is their comparison, which says what is within noise.
func WriteRanking(w io.Writer, folders []results.Folder, groups []compare.Group, options Options) error {
	if len(folders) == 0 || len(folders[0].Document.Blocks()) == 0 {
		return errNoBlock
	}
	first, p := folders[0], &sheet{colour: options.Colour}
	p.opening(first, true)
	for _, folder := range folders {
		p.differingSettings(folder.Document)
	}
	for index, shared := range first.Document.Blocks() {
		var entrants []entrant
		for _, folder := range folders {
			blocks := folder.Document.Blocks()
			if index >= len(blocks) || blocks[index].Mode != shared.Mode || folder.Document.Benchmark(blocks[index]) != first.Document.Benchmark(shared) {
				return fmt.Errorf("%s and %s ran different benchmarks, so they cannot be ranked", first.Document.Model, folder.Document.Model)
			}
			entrants = append(entrants, entrant{document: folder.Document, Block: blocks[index]})
		}
		p.banner(first.Document, shared)
		if shared.Generation != nil {
			p.rankByScore(levelled(entrants, groups))
		} else {
			p.rankByKLD(entrants)
		}
		if slices.ContainsFunc(entrants, func(e entrant) bool { return e.Divergence != nil && e.LowerBound }) {
			p.line("  " + p.alert("≥ marks a lower bound from a server's top tokens, not comparable with a full KLD."))
		}
		for _, group := range groups {
			if group.Benchmark == first.Document.Benchmark(shared) {
				p.neighbours(group)
				p.grid(group.Costliest())
			}
		}
	}
	p.caveats(caveatsOfCoders(folders))
	p.saved(options.Path, "their comparison, report.html, and a folder for each coder")
	_, err := io.WriteString(w, p.String())
	return err
}

// neighbours says which of a ranking's steps are not real.
func (p *sheet) neighbours(group compare.Group) {
	phrases := map[string]string{
		compare.WithinNoise: "are within noise of each other", compare.Identical: "tie throughout",
		compare.Untested: "cannot be tested: that takes two sequences or problems",
	}
	steps, certain := 0, 0
	for _, pair := range group.Pairs {
		if !pair.Neighbours || pair.Figure != group.RankedBy {
			continue
		}
		if steps++; pair.Verdict == compare.Real && pair.Better() == pair.First {
			certain++
			continue
		}
		phrase := cmp.Or(phrases[pair.Verdict], "change places on the problems that both answered")
		p.paragraph("  ", p.alert, fmt.Sprintf("%s and %s %s.", pair.First, pair.Second, phrase))
	}
	// A probe's counts stand beside the KLDs, and are not what was tested.
	paired := "  Paired, "
	if group.RankedBy == compare.MeanKLD && len(group.Entries[0].Scores) > 0 {
		paired = "  Paired by KLD, "
	}
	switch {
	case steps > 0 && certain == len(group.Entries)-1:
		p.line(paired + "every difference between neighbours is real.")
	case certain > 0 && steps == len(group.Entries)-1:
		p.line(paired + "the other differences between neighbours are real.")
	}
}

func (e entrant) meanKLD() string {
	if e.Divergence == nil {
		return "-"
	}
	return atLeast(e.Block) + three(e.MeanKLD)
}

// probed counts the right answers of a probe, or is empty.
func (e entrant) probed(ref bool) string {
	right, all := 0, 0
	switch {
	case e.AIME != nil:
		right, all = map[bool]int{false: e.AIME.CorrectCoder, true: e.AIME.CorrectRef}[ref], e.AIME.Problems
	case e.LCB != nil:
		for _, problem := range e.document.LCBProblems {
			if pass := map[bool]*bool{false: problem.Pass, true: problem.PassRef}[ref]; pass != nil && *pass {
				right++
			}
		}
		all = len(e.document.LCBProblems)
	default:
		return ""
	}
	return fmt.Sprintf("%d/%d", right, all)
}

func (p *sheet) rankByKLD(entrants []entrant) {
	slices.SortStableFunc(entrants, func(a, b entrant) int { return cmp.Compare(a.MeanKLD, b.MeanKLD) })
	shared := entrants[0]
	p.heading("Coders", "the closest to the ref first; "+intervalNote(shared.Block))
	header := p.header("", "", "size", "bits", "mean KLD", "", "top-1 %", "Δ ppl", "")
	if shared.probed(true) != "" {
		header[8] = p.dim("probe")
	}
	p.ranked("rlrrrlrrr", header, entrants, func(e entrant) []string {
		var bits string
		if e.document.ModelBitsPerWeight > 0 {
			bits = fmt.Sprintf("%.2f", e.document.ModelBitsPerWeight)
		}
		return []string{
			size(e.document.ModelBytes), bits, p.bold(e.meanKLD()), p.interval(e.MeanKLDCI, three),
			percent(e.Top1), signed(e.Measured().Delta), e.probed(false),
		}
	})
	if shared.Headline != nil {
		p.line("  These are of " + wording.Headline(*shared.Headline) + ", without the built-in code passages.")
	}
	p.line("  The ref's perplexity is " + five(shared.Measured().Ref) + ".")
	if probe := shared.probed(true); probe != "" {
		p.line(fmt.Sprintf("  Its probe is %s: %s.", probe, probeNote))
	}
}

// levelled gives the coders their comparison's scores, which cover the problems on which all were scored.
// common is false if there is no such comparison.
func levelled(entrants []entrant, groups []compare.Group) (_ []entrant, common bool) {
	var entries []compare.Entry
	for _, group := range groups {
		if group.Benchmark == entrants[0].document.Benchmark(entrants[0].Block) {
			entries = append(entries, group.Entries...)
			common = group.RankedBy != "" && len(group.Entries) == len(entrants)
		}
	}
	// Coders of one name have folders that are numbered in their order.
	slices.SortFunc(entries, func(a, b compare.Entry) int {
		return cmp.Or(cmp.Compare(len(a.Source), len(b.Source)), cmp.Compare(a.Source, b.Source))
	})
	for index, e := range entrants {
		entrants[index].score = e.Task.Score
		at := slices.IndexFunc(entries, func(entry compare.Entry) bool { return entry.Model == e.document.Model })
		if common && at >= 0 {
			entrants[index].score = entries[at].Scores[0]
			entries = slices.Delete(entries, at, at+1)
		}
	}
	return entrants, common
}

func (p *sheet) rankByScore(entrants []entrant, common bool) {
	// The paired change orders coders as their scores do, but is not flattered where some samples failed.
	score := func(e entrant) float64 { return *cmp.Or(e.score.Delta, new(-100.0)) }
	slices.SortStableFunc(entrants, func(a, b entrant) int { return cmp.Compare(score(b), score(a)) })
	shared := entrants[0]
	name := scoreName(shared.document, shared.Block)
	p.heading("Coders", "the best change from the ref first; 95 % intervals over problems in brackets")
	header := p.header("", "", "size", name, "", "change", "", "failed", "mean KLD")
	p.ranked("rlrrlrlrr", header, entrants, func(e entrant) []string {
		failed := "0"
		if e.Generation.FailedCoder > 0 {
			failed = p.alert(thousands(e.Generation.FailedCoder) + " FAILED")
		}
		return []string{
			size(e.document.ModelBytes), p.bold(orDash(e.score.Coder, tenth)), p.interval(e.score.CoderCI, tenth),
			orDash(e.score.Delta, points), p.interval(e.score.DeltaCI, signedTenth), failed, e.meanKLD(),
		}
	})
	ref := orDash(shared.score.Ref, tenth)
	p.line(fmt.Sprintf("  The ref's %s is %s %s", name, ref, p.interval(shared.score.RefCI, tenth)))
	p.paragraph("  ", func(text string) string { return text }, "Sampling: "+sampling(shared.Generation.Sampling))
	p.sandbox(shared.Generation)
	if failed := shared.Generation.FailedRef; failed > 0 {
		p.line("  " + p.alert(fmt.Sprintf("%s of the ref's requests FAILED.", thousands(failed))))
	}
	if slices.ContainsFunc(entrants, func(e entrant) bool { return e.Generation.FailedCoder+e.Generation.FailedRef > 0 }) {
		coverage := fmt.Sprintf("The scores cover the %s, of %s, on which every model was scored.",
			count(shared.score.AnsweredCoder, "problem"), thousands(shared.score.Problems))
		if !common {
			coverage = "These scores may be on different problems, and then cannot be compared."
		} else if shared.score.AnsweredCoder == shared.score.Problems {
			coverage = "A coder's score covers the samples that both it and the ref answered."
		}
		p.line("  " + p.alert(coverage))
	}
}

// ranked writes a table whose rows begin with a place and a name. The names get the room that the figures
// leave, and a longer one has a line of its own.
func (p *sheet) ranked(align string, header []string, entrants []entrant, figures func(entrant) []string) {
	rows := [][]string{header}
	for i, e := range entrants {
		rows = append(rows, append([]string{strconv.Itoa(i + 1), ""}, figures(e)...))
	}
	var trial sheet
	trial.table(align, rows...)
	room := columns - 2 - trial.widest()
	named := rows[:1:1]
	for i, e := range entrants {
		row, name := rows[i+1], keepEnd(e.document.Model, columns-8)
		if cells(name) > room {
			named = append(named, []string{row[0], name})
			row[0], name = "", ""
		}
		row[1] = name
		named = append(named, row)
	}
	p.table(align, named...)
	p.line("")
}
