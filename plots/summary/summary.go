// Package summary writes a run's results for a person at a terminal.
package summary

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/wording"
)

// Options say how to write a summary.
type Options struct {
	Colour bool
	Path   string // the run's folder, as the user should type it; empty if nothing was saved
}

const mostDomains = 5

var errNoBlock = errors.New("the result holds no benchmark to summarise")

// Write summarises one coder's run.
func Write(w io.Writer, folder results.Folder, options Options) error {
	document := folder.Document
	if len(document.Blocks()) == 0 {
		return errNoBlock
	}
	p := &sheet{colour: options.Colour}
	p.opening(folder, false)
	p.differingSettings(document)
	for _, block := range document.Blocks() {
		p.banner(document, block)
		if block.Generation != nil {
			p.task(document, block)
			p.responses(document.Benchmark(block), block.Generation, folder.Samples)
		}
		p.divergence(block)
		p.domains(block)
		if block.Generation == nil {
			p.problems(block.AIME, block.Flips, document.AIMEProblems)
			p.task(document, block)
		}
		p.layers(block.Layers)
		p.costs(block)
		p.tiers(block.Tiers)
		p.worstTokens(block.WorstTokens)
		p.llamaCpp(block.LlamaCpp)
	}
	files := "report.html, result.json, run.json, tokens.parquet, plots/"
	if len(folder.Samples) > 0 {
		files = "report.html, result.json, samples.jsonl, tokens.parquet, plots/"
	}
	p.caveats(document.Caveats)
	p.saved(options.Path, files)
	_, err := io.WriteString(w, p.String())
	return err
}

// opening names the models, the data and the mode. A ranking names its coders later.
func (p *sheet) opening(folder results.Folder, ranking bool) {
	document := folder.Document
	rows := [][3]string{
		model("coder", document.Model, document.ModelBytes, document.ModelBitsPerWeight),
		model("ref", document.BaseModel, document.BaseModelBytes, document.BaseModelBitsPerWeight),
	}
	if blocks := document.Blocks(); len(blocks) == 1 {
		rows = append(rows, data(blocks[0]))
	}
	if ranking {
		p.facts(append(rows[1:], method(folder))...)
	} else {
		p.facts(rows...)
		p.facts(method(folder))
	}
	if g := document.Blocks()[0].Generation; g != nil {
		p.line(p.dim("       each model wrote " + count(g.Samples, "answer") + " of its own to every problem, and was graded on that"))
	}
	if len(document.Blocks()) > 1 {
		p.line(p.dim("       one pass served both benchmarks; result.json shares its times out by their tokens"))
	}
}

// banner begins a benchmark's part of a page that has several.
func (p *sheet) banner(document results.Document, block *results.Block) {
	if name := document.Benchmark(block); len(document.Blocks()) > 1 {
		p.line("")
		p.line(p.accent("── " + name + " " + strings.Repeat("─", columns-4-len(name))))
		p.facts(data(block))
	}
}

// facts writes rows of a label, a name and details. The name gives way if the line is too long.
func (p *sheet) facts(rows ...[3]string) {
	const labelWidth = 7
	room := func(row [3]string) int { return max(20, columns-labelWidth-2-cells(row[2])) }
	widest, shared := 0, columns // the details line up, as far as the longest allows
	for _, row := range rows {
		widest, shared = max(widest, cells(escape(row[1]))), min(shared, room(row))
	}
	for _, row := range rows {
		name := keepEnd(row[1], room(row))
		text := p.dim(fmt.Sprintf("%-*s", labelWidth, row[0])) + p.bold(name)
		p.line(text + strings.Repeat(" ", 2+max(0, min(widest, shared)-cells(name))) + p.dim(row[2]))
	}
}

func model(role, name string, bytes int64, bits float64) [3]string {
	var details []string
	if bytes > 0 {
		details = append(details, size(bytes))
	}
	if bits > 0 {
		details = append(details, fmt.Sprintf("%.2f bits per weight", bits))
	}
	return [3]string{role, name, strings.Join(details, ", ")}
}

func data(block *results.Block) [3]string {
	details := count(block.TotalSequences, "sequence") + ", " + count(block.ScoredTokens, "scored token")
	if block.Generation != nil && block.Task != nil {
		details = count(block.Task.Problems, "problem")
	}
	switch {
	case block.DataSource == "sample" && (block.AIME != nil || block.Task != nil):
		details = "built in, not the real benchmark; " + details
	case block.DataSource == "sample":
		details = "built in; " + details
	}
	return [3]string{"data", block.DataSource, details}
}

func method(folder results.Folder) [3]string {
	block, details, seconds := folder.Document.Blocks()[0], []string{}, 0.0
	for _, part := range folder.Document.Blocks() {
		seconds += part.WallSeconds
	}
	if folder.Document.Precision != "" {
		details = append(details, escape(folder.Document.Precision)+" precision")
	}
	if block.LlamaCpp != nil {
		details = append(details, "llama.cpp protocol")
	}
	if folder.Run.Kernels != "" {
		details = append(details, escape(folder.Run.Kernels)+" kernels")
	}
	details = append(details, duration(seconds))
	if block.TokensPerSecond != nil && block.Generation == nil {
		details = append(details, figure(*block.TokensPerSecond, 2)+" tokens/s")
	}
	mode := block.Mode
	if block == folder.Document.KLD { // there is no answer to probe
		mode = "teacher-forced"
	}
	return [3]string{"mode", mode, strings.Join(details, ", ")}
}

func (p *sheet) saved(path, content string) {
	if path != "" {
		p.line("")
		p.line("Saved in " + p.accent(escape(path)) + "  " + p.dim(content))
	}
}

func intervalNote(block *results.Block) string {
	if block.MeanKLDCI == nil {
		return "no intervals: they need two independent sequences or more"
	}
	return "95 % intervals in brackets"
}

func (p *sheet) divergence(block *results.Block) {
	switch {
	case block.Divergence == nil:
		p.heading("Divergence", "not measured: it needs both models' log-probabilities of the ref's responses")
		return
	case block.Generation != nil && block.MeanKLDCI != nil:
		p.heading("Divergence", "on "+count(block.ScoredTokens, "token")+" of the ref's responses; "+intervalNote(block))
	case block.Generation != nil:
		p.heading("Divergence", "on "+count(block.ScoredTokens, "token")+" of the ref's one response, so without intervals")
	case block.Headline != nil && block.MeanKLDCI != nil:
		p.heading("Divergence", "on "+wording.Headline(*block.Headline)+"; "+intervalNote(block))
	case block.Headline != nil:
		p.heading("Divergence", "on "+wording.Headline(*block.Headline)+", so without intervals")
	default:
		p.heading("Divergence", intervalNote(block))
	}
	if block.LowerBound {
		p.line("  " + p.alert(fmt.Sprintf("Every KLD is a lower bound from a server's top %d tokens, not comparable with a full KLD.", block.TopK)))
	}
	row := func(label, value, interval, note string) []string {
		return []string{label, p.bold(value), p.dim(interval), note}
	}
	overall := block.Measured()
	change := "ref " + five(overall.Ref) + ", coder " + five(overall.Coder)
	if relative := 100 * overall.Delta / overall.Ref; math.Abs(relative) >= 0.005 && relative < 1000 {
		change += fmt.Sprintf(" (%+.2f %%)", relative)
	}
	rows := [][]string{
		row("Mean KLD", atLeast(block)+three(block.MeanKLD)+" nats", span(block.MeanKLDCI, three), ""),
		row("Top-1 agreement", percent(block.Top1)+" %", span(block.Top1CI, percent), ""),
		row("Top-5 agreement", percent(block.Top5)+" %", span(block.Top5CI, percent), p.dim("ref's choice among the coder's five")),
		row("Perplexity change", signed(overall.Delta), span(overall.DeltaCI, signed), change),
		row("RMS change Δp", three(block.RMSDeltaP)+" %", span(block.RMSDeltaPCI, three), p.dim("in the true token's probability")),
	}
	switch {
	case block.MaxKLD == 0 && block.LowerBound:
		rows[0][3] = "identical as far as the server shows"
	case block.MaxKLD == 0:
		rows[0][3] = "the models' predictions are identical"
	default:
		rows = append(rows, []string{"KLD per token", fmt.Sprintf("median %s, p90 %s, p99 %s, p99.9 %s, max %s",
			three(block.MedianKLD), three(block.P90KLD), three(block.P99KLD), three(block.P999KLD), three(block.MaxKLD))})
	}
	if coder, ref := block.ExcludedMassCoder, block.ExcludedMassRef; coder != nil && ref != nil && max(*coder, *ref) >= 1e-4 {
		rows = append(rows, []string{"Left out", p.alert(fmt.Sprintf(
			"ref %s %%, coder %s %% of probability, outside the shared vocabulary", three(100**ref), three(100**coder)))})
	}
	p.table("llll", rows...)
}

func (p *sheet) domains(block *results.Block) {
	if len(block.Domains) == 0 || block.Domains[0].ScoredTokens == block.ScoredTokens {
		return
	}
	rows := [][]string{p.header("", "tokens", "mean KLD", "", "top-1 %", "ppl ref", "ppl coder", "change")}
	domains := block.Domains
	switch {
	case block.Generation != nil && len(domains) > mostDomains: // the table of scores has listed them all
		domains = slices.Clone(domains)
		slices.SortStableFunc(domains, func(a, b results.Domain) int { return cmp.Compare(b.MeanKLD, a.MeanKLD) })
		domains = domains[:mostDomains]
		p.heading("Domains", fmt.Sprintf("the %d of %d that are furthest from the ref", mostDomains, len(block.Domains)))
	case block.Headline != nil:
		p.heading("Domains", "the built-in code passages count only in their own row")
	default:
		p.heading("Domains", "")
	}
	for _, d := range domains {
		rows = append(rows, []string{
			"", thousands(d.ScoredTokens), atLeast(block) + three(d.MeanKLD), p.dim(span(d.MeanKLDCI, three)),
			percent(d.Top1), five(d.Ref), five(d.Coder), signed(d.Delta),
		})
	}
	var trial sheet // the names get the room that the figures leave
	trial.table("lrrlrrrr", rows...)
	for i, d := range domains {
		rows[i+1][0] = keepStart(d.Name, max(10, columns-2-trial.widest()))
	}
	p.table("lrrlrrrr", rows...)
}

func (p *sheet) worstTokens(tokens []results.WorstToken) {
	if len(tokens) == 0 {
		return
	}
	p.heading("Worst tokens", "")
	quote := func(token string) string { return `"` + keepStart(token, 13) + `"` }
	rows := [][]string{p.header("KLD", "after this text", "ref expects", "coder expects", "text has")}
	for _, t := range tokens[:min(len(tokens), 3)] {
		rows = append(rows, []string{
			three(t.KLD), keepEnd(t.Context, 32), quote(t.RefTop1), p.accent(quote(t.CoderTop1)), p.dim(quote(t.Token)),
		})
	}
	p.table("rrlll", rows...)
}
