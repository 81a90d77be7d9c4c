package kv

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/results/page"
)

// Verdict gives the main figures in sentences. It leaves out what was not exercised or is uninformative, as Cautions
// says.
func (d Document) Verdict() []string {
	var sentences []string
	if contexts := d.Contexts(d.BackendTruth); len(contexts) > 0 {
		longest := contexts[len(contexts)-1]
		lines := exercisedAt(longest, d.Lines(d.BackendTruth))
		sentences = append(sentences, ofMemory(longest, lines), ofSpeed(lines))
	}
	sentences = append(sentences, d.ofTasks(), d.ofLongBench())
	return slices.DeleteFunc(sentences, func(sentence string) bool { return sentence == "" })
}

// Memory is the first sentence of Verdict, from the rows of a document that kv wrote.
func Memory(rows []Row) string {
	lines := slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return row.Section != BackendTruth })
	if len(lines) == 0 {
		return ""
	}
	longest := lines[len(lines)-1].Context
	return ofMemory(longest, exercisedAt(longest, lines))
}

func exercisedAt(context int, lines []Row) []Row {
	return slices.DeleteFunc(lines, func(l Row) bool { return l.Context != context || l.Has(NotExercised) })
}

func ofMemory(context int, lines []Row) string {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l Row) bool {
		return l.Name == Dense || l.Has(NoSaving) || l.MeanKLD == nil || l.HalfRatio == nil
	})
	at := "At " + page.Thousands(context) + " tokens"
	if len(lines) == 0 {
		return at + " no profile that was exercised holds fewer bytes than dense fp16."
	}
	cost := func(l Row) string {
		return fmt.Sprintf("%s: %s× the bytes of dense fp16, a mean KLD of %s and %s %% top-1 agreement.",
			l.Name, page.ThreeDigits(*l.HalfRatio),
			strings.TrimSpace(page.ThreeDigits(*l.MeanKLD)+" "+page.Span(l.MeanKLDCI, page.ThreeDigits)),
			page.OrDash(l.Top1, page.Percent))
	}
	bySize := func(a, b Row) int { return cmp.Compare(*a.HalfRatio, *b.HalfRatio) }
	byKLD := func(a, b Row) int { return cmp.Compare(*a.MeanKLD, *b.MeanKLD) }
	smallest := slices.MinFunc(lines, func(a, b Row) int {
		return cmp.Or(bySize(a, b), byKLD(a, b), cmp.Compare(a.Name, b.Name))
	})
	closest := slices.MinFunc(lines, func(a, b Row) int {
		return cmp.Or(byKLD(a, b), bySize(a, b), cmp.Compare(a.Name, b.Name))
	})
	text := at + " the smallest profile is " + cost(smallest)
	if *closest.MeanKLD < *smallest.MeanKLD {
		text += " The closest to dense that saves memory is " + cost(closest)
	}
	return text
}

func ofSpeed(lines []Row) string {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l Row) bool {
		return l.AttentionMilliseconds == nil || l.LatencyMilliseconds == nil
	})
	if len(lines) < 2 || lines[0].Name != Dense {
		return ""
	}
	dense := lines[0]
	fastest := slices.MinFunc(lines, func(a, b Row) int {
		return cmp.Compare(*a.AttentionMilliseconds, *b.AttentionMilliseconds)
	})
	text := fmt.Sprintf("At that length a step of dense takes %s ms, %s of them in attention.",
		page.ThreeDigits(*dense.LatencyMilliseconds), page.ThreeDigits(*dense.AttentionMilliseconds))
	if fastest.Name == Dense {
		return text + " No profile that was exercised has faster attention."
	}
	return text + fmt.Sprintf(" The fastest attention is %s's, %s ms in a step of %s, at a mean KLD of %s.",
		fastest.Name, page.ThreeDigits(*fastest.AttentionMilliseconds), page.ThreeDigits(*fastest.LatencyMilliseconds),
		page.OrDash(fastest.MeanKLD, page.ThreeDigits))
}

func (d Document) ofTasks() string {
	instances, solved, lost := 0, map[string]int{}, map[string]int{}
	for _, line := range d.TaskLines() {
		if slices.Contains(line.Task.Verdicts, Uninformative) {
			continue
		}
		solved[line.Name] += line.Rate.Solved
		lost[line.Name] += line.Rate.Lost
		if line.Name == Dense {
			instances += len(line.Task.Instances)
		}
	}
	if instances == 0 || len(d.Profiles) == 1 {
		return ""
	}
	var losses, gains []string
	for _, profile := range d.Profiles {
		if lost[profile.Name] > 0 {
			losses = append(losses, fmt.Sprintf("%s loses %d", profile.Name, lost[profile.Name]))
		}
		if gained := solved[profile.Name] - solved[Dense] + lost[profile.Name]; gained > 0 {
			gains = append(gains, fmt.Sprintf("%s solves %d", profile.Name, gained))
		}
	}
	text := fmt.Sprintf("Of the informative tasks' %s, dense solves %d. Of those, %s.",
		page.Count(instances, "instance"), solved[Dense], cmp.Or(strings.Join(losses, ", "), "no profile loses any"))
	if len(gains) > 0 { // losses alone would make a profile that merely differs look worse
		text += fmt.Sprintf(" Of the other %d, %s.", instances-solved[Dense], strings.Join(gains, ", "))
	}
	return text
}

func (d Document) ofLongBench() string {
	for _, context := range slices.Backward(d.Contexts(d.LongBenchMini)) {
		item := d.At(d.LongBenchMini, context)
		var scores []float64
		for name, profile := range item.Profiles {
			if name != Dense && !slices.Contains(profile.Verdicts, NotExercised) {
				scores = append(scores, *profile.F1)
			}
		}
		if len(scores) > 0 && !slices.Contains(item.Verdicts, Uninformative) {
			least, most := page.ThreeDecimals(slices.Min(scores)), page.ThreeDecimals(slices.Max(scores))
			return fmt.Sprintf("On %s of up to %s tokens dense has an F1 of %s, and the other profiles %s.",
				page.Count(len(item.Rows), "LongBench row"), page.Thousands(context),
				page.ThreeDecimals(*item.Profiles[Dense].F1), least+page.If(most != least, " to "+most))
		}
	}
	return ""
}

// places collects the contexts at which something holds, by its name, in the order in which they come.
type places struct {
	names    []string
	contexts map[string][]string
}

func (p *places) add(holds bool, name string, context int) {
	if !holds {
		return
	}
	if p.contexts == nil {
		p.contexts = map[string][]string{}
	}
	if p.contexts[name] == nil {
		p.names = append(p.names, name)
	}
	p.contexts[name] = append(p.contexts[name], page.Thousands(context))
}

// sentence has one verb, for the list.
func (p *places) sentence(format string) []string {
	var items []string
	for _, name := range p.names {
		items = append(items, name+" at "+strings.Join(p.contexts[name], " and ")+" tokens")
	}
	return verdict(len(items) > 0, fmt.Sprintf(format, strings.Join(items, "; ")))
}

// Cautions says in sentences where each of the three verdicts holds.
func (d Document) Cautions() []string {
	var whole, unsealed, large, failed places
	for _, line := range d.Lines(d.BackendTruth) {
		whole.add(line.Has(NotExercised) && line.PagesRead != nil, line.Name, line.Context)
		unsealed.add(line.Has(NotExercised) && line.PagesRead == nil, line.Name, line.Context)
		large.add(line.Has(NoSaving), line.Name, line.Context)
	}
	for _, line := range d.TaskLines() {
		failed.add(line.Name == Dense && slices.Contains(line.Task.Verdicts, Uninformative), TaskLabel(line.Task.Name),
			line.Context)
	}
	for _, line := range d.Lines(d.LongBenchMini) {
		failed.add(line.Name == Dense && line.Has(Uninformative), "LongBench", line.Context)
	}
	return slices.Concat(
		whole.sentence("Skipping was "+NotExercised+
			", since every page was read: %s. Use a longer context or smaller windows."),
		unsealed.sentence("Packing was "+NotExercised+", since no page was filled: %s."),
		large.sentence("There is "+NoSaving+", since the bytes reach those of dense fp16: %s."),
		failed.sentence("These tasks are "+Uninformative+", since dense itself fails every instance: %s."))
}

// Basis says in sentences what the figures rest on.
func (d Document) Basis() []string {
	layers := "Paged layers: " + runs(d.Paged) + "."
	for _, kind := range slices.Sorted(maps.Keys(d.Unpaged)) {
		layers += fmt.Sprintf(" Not paged and not counted, with %s: %s.", kind, runs(d.Unpaged[kind]))
	}
	applies := "The context is prefilled densely and then packed; the question and all later tokens read the pages."
	if d.Applies == "always" {
		applies = "Every token reads the pages, those of the context too."
	}
	sentences := []string{
		layers + " " + applies,
		"Each profile generates its own texts. Times are those of " + d.Hardware + ", and say nothing about a GPU.",
	}
	if d.DataSource == "sample" || d.LongBenchSource == "sample" {
		used := slices.Concat(verdict(d.DataSource == "sample", "teacher-forced text"),
			verdict(d.LongBenchSource == "sample", "LongBench rows"))
		sentences = append(sentences, "The built-in samples gave the "+strings.Join(used, " and the ")+
			"; they are not a benchmark.")
	}
	return sentences
}

// runs shows rising numbers such as "0-2, 5".
func runs(numbers []int) string {
	var parts []string
	for first, last := 0, 0; first < len(numbers); first = last + 1 {
		for last = first; last+1 < len(numbers) && numbers[last+1] == numbers[last]+1; {
			last++
		}
		parts = append(parts,
			strings.Join(slices.Compact([]string{strconv.Itoa(numbers[first]), strconv.Itoa(numbers[last])}), "-"))
	}
	return strings.Join(parts, ", ")
}
