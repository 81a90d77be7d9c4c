package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/card"
	"github.com/moeval/moeval/results/page"
)

var benchmarkTitles = map[string]string{
	KLD: "Divergence", AIME2025: "AIME 2025", LiveCodeBench: "LiveCodeBench", LongBench: "LongBench",
}

// benchmark is one block of a run.
type benchmark struct {
	*Block
	name   string
	folder *Folder
}

// Page lays out one coder's run.
func (f Folder) Page() page.Page {
	d := f.Document
	subtitle := fmt.Sprintf("The coder, %s, is compared with the ref, %s.",
		Sized(d.Model, cmp.Or(d.ModelFileBytes, d.ModelBytes), d.ModelBitsPerWeight),
		Sized(d.BaseModel, cmp.Or(d.BaseModelFileBytes, d.BaseModelBytes), d.BaseModelBitsPerWeight))
	p := f.Run.NewPage(cmp.Or(card.Options{}.With(f.Run.Settings).Title, d.title()), subtitle)
	p.Names.AddDistinct(d.Model, d.BaseModel)
	p.Lead = f.Lead()
	p.Saved = "report.html, result.json, run.json, tokens.parquet, plots/"
	if len(f.Samples) > 0 {
		p.Saved = "report.html, result.json, samples.jsonl, tokens.parquet, plots/"
	}

	var benchmarks []benchmark
	var seconds float64
	var sandbox []string
	var findings [][]page.Part // of each benchmark
	for i, block := range d.Blocks() {
		b := benchmark{block, d.Benchmark(block), &f}
		benchmarks = append(benchmarks, b)
		p.Names.Add(b.DataSource)
		verdict := b.addSection(&p, "Verdict")
		b.verdict(verdict)
		findings = append(findings, slices.Clone(verdict.Parts))
		if i == len(d.Blocks())-1 {
			verdict.Remarks(d.Caveats, f.Run.Warnings)
		}
		seconds += b.WallSeconds
		if b.Generation != nil && len(b.Generation.Sandbox) > 0 {
			sandbox = b.Generation.Sandbox
		}
	}
	p.AddFigures()
	for i, b := range benchmarks {
		details := b.addSection(&p, "Details")
		b.inOrder(details, b.scores, b.divergence)
		findings[i] = append(findings[i], details.Parts...)
		b.layers(b.addSection(&p, "Layers"))
		b.tiers(b.addSection(&p, "Routing"))
		ShowTokens(b.addSection(&p, "Worst tokens"), b.WorstTokens, b.bounded())
		b.flipped(b.addSection(&p, "Flipped problems"))
		b.llamaCpp(b.addSection(&p, "The figures of llama.cpp"))
	}
	var facts page.Facts
	facts.Add("Coder", d.Model)
	facts.Add("Ref", d.BaseModel)
	facts.Add("Protocol", d.Protocol)
	sixteenBits := ", in 16-bit integers"
	if f.Run.GPU != "" {
		sixteenBits = ", in float16"
	}
	facts.Add("Precision", d.Precision+page.If(d.SixteenBits, sixteenBits))
	facts.Add("Shards", d.ShardsEvaluated)
	facts.Add("Sandbox", strings.Join(sandbox, ", "))
	facts.Add("Hardware", d.Hardware)
	facts.Add("Wall time", page.Duration(seconds))
	f.Run.AddSettings(&p, facts)
	p.Card = f.card(p.Names, findings).Page()
	return p
}

func (b benchmark) inSuite() bool { return len(b.folder.Document.Blocks()) > 1 }

func (b benchmark) bounded() bool { return b.Divergence != nil && b.LowerBound }

// addSection tells a suite's benchmarks apart.
func (b benchmark) addSection(p *page.Page, title string) *page.Section {
	section := p.Add(title)
	if b.inSuite() {
		section.Subject = b.name
		section.Title = benchmarkTitles[b.name] + ": " + strings.ToLower(title[:1]) + title[1:]
	}
	return section
}

// inOrder puts the scores first if the models generated, and else the divergence.
func (b benchmark) inOrder(s *page.Section, scores, divergence func(*page.Section)) {
	if b.Generation != nil {
		scores(s)
		divergence(s)
	} else {
		divergence(s)
		scores(s)
	}
}

// Lead names the coder, the ref, the data unless there are several benchmarks, and the mode.
func (f Folder) Lead() page.Facts {
	d := f.Document
	lead := page.Facts{
		{Label: "coder", Value: page.Join("=", d.ModelName, d.Model), Remark: page.Join(", ",
			sizeWords(cmp.Or(d.ModelFileBytes, d.ModelBytes), d.ModelBitsPerWeight), d.ModelActivations.Words())},
		{Label: "ref", Value: d.BaseModel, Remark: page.Join(", ",
			sizeWords(cmp.Or(d.BaseModelFileBytes, d.BaseModelBytes), d.BaseModelBitsPerWeight),
			d.BaseModelActivations.Words())},
	}
	blocks := d.Blocks()
	if len(blocks) == 0 {
		return lead
	}
	first, seconds := blocks[0], 0.0
	for _, block := range blocks {
		seconds += block.WallSeconds
	}
	if len(blocks) == 1 {
		lead = append(lead, first.DataFact())
	}
	mode, speed := first.Mode, ""
	if first == d.KLD && first.Replies == nil { // there is no answer to probe
		mode = "teacher-forced"
	}
	if first.TokensPerSecond != nil && first.Generation == nil && first.Replies == nil {
		speed = page.Digits(*first.TokensPerSecond, 2) + " tokens/s"
	}
	lead = append(lead, page.Fact{Label: "mode", Value: mode, Remark: page.Join(", ",
		page.If(d.Precision != "", d.Precision+" precision"),
		page.If(first.LlamaCpp != nil, "llama.cpp protocol"),
		page.If(f.Run.Kernels != "", f.Run.Kernels+" kernels"), page.If(f.Run.GPU != "", "scored on a GPU"),
		page.Duration(seconds), speed)})
	if g := first.Generation; g != nil {
		answers := page.Count(g.Samples, "answer")
		lead.Add("", "each model was graded on "+answers+" of its own to every problem")
	}
	lead.Add("", page.If(len(blocks) > 1,
		"one pass served both benchmarks; result.json shares its times out by their tokens"))
	return lead
}

// DataFact names the block's data, and says how much of it there is.
func (b *Block) DataFact() page.Fact {
	amount := page.Count(b.TotalSequences, "sequence") + ", " + page.Count(b.ScoredTokens, "scored token")
	if b.Generation != nil && b.Task != nil {
		amount = page.Count(b.Task.Problems, "problem")
	}
	if b.Replies != nil {
		amount += " of the ref's replies"
	}
	if b.DataSource == "sample" {
		amount = "built in" + page.If(b.scored(), ", not the real benchmark") + "; " + amount
	}
	return page.Fact{Label: "data", Value: b.DataSource, Remark: amount}
}

func (b *Block) scored() bool { return b.Task != nil || b.AIME != nil }

func sizeWords(bytes int64, bits float64) string {
	return page.Join(", ", page.Size(bytes), page.If(bits > 0, page.TwoDecimals(bits)+" bits per weight"))
}

// Sized puts a model's size and bits per weight behind its name, as far as they are known.
func Sized(name string, bytes int64, bits float64) string {
	size := sizeWords(bytes, bits)
	return name + page.If(size != "", " ("+size+")")
}
