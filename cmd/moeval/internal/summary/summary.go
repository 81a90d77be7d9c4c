// Package summary writes a run's results for a person at a terminal.
package summary

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/moeval/moeval/results"
)

// Options say how to write a summary.
type Options struct {
	Colour bool
	Path   string // the run's folder, as the user should type it; empty if nothing was saved
}

var errNoBlock = errors.New("the result holds no benchmark to summarise")

// Write summarises one coder's run. Its warnings are left to the caller, for they belong on stderr.
func Write(w io.Writer, folder results.Folder, options Options) error {
	document := folder.Document
	if len(document.Blocks()) == 0 {
		return errNoBlock
	}
	block := document.Blocks()[0]
	p := &page{colour: options.Colour}
	p.facts(
		model("coder", document.Model, document.ModelBytes, document.ModelBitsPerWeight),
		model("ref", document.BaseModel, document.BaseModelBytes, document.BaseModelBitsPerWeight),
		data(block),
	)
	p.facts(method(folder, block))
	p.divergence(block)
	p.domains(block)
	p.problems(block.AIME, block.Flips, document.AIMEProblems)
	p.layers(block.Layers)
	p.tiers(block.Tiers)
	p.worstTokens(block.WorstTokens)
	p.llamaCpp(block.LlamaCpp)
	p.saved(options.Path, "result.json, run.json, tokens.parquet, plots/")
	_, err := io.WriteString(w, p.String())
	return err
}

// facts writes rows of a label, a name and details. The name gives way if the line is too long.
func (p *page) facts(rows ...[3]string) {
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
	switch {
	case block.DataSource == "sample" && block.AIME != nil:
		details = "built in, not the real benchmark; " + details
	case block.DataSource == "sample":
		details = "built in; " + details
	}
	return [3]string{"data", block.DataSource, details}
}

func method(folder results.Folder, block *results.Block) [3]string {
	details := []string{}
	if folder.Document.Precision != "" {
		details = append(details, escape(folder.Document.Precision)+" precision")
	}
	if block.LlamaCpp != nil {
		details = append(details, "llama.cpp protocol")
	}
	if folder.Run.Kernels != "" {
		details = append(details, escape(folder.Run.Kernels)+" kernels")
	}
	details = append(details, duration(block.WallSeconds))
	if block.TokensPerSecond != nil {
		details = append(details, figure(*block.TokensPerSecond, 2)+" tokens/s")
	}
	mode := block.Mode
	if block.AIME == nil { // there is no answer to probe
		mode = "teacher-forced"
	}
	return [3]string{"mode", mode, strings.Join(details, ", ")}
}

func (p *page) saved(path, content string) {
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

func (p *page) divergence(block *results.Block) {
	p.heading("Divergence", intervalNote(block))
	row := func(label, value, interval, note string) []string {
		return []string{label, p.bold(value), p.dim(interval), note}
	}
	overall := block.Overall
	change := "ref " + five(overall.Ref) + ", coder " + five(overall.Coder)
	if relative := 100 * overall.Delta / overall.Ref; math.Abs(relative) >= 0.005 && relative < 1000 {
		change += fmt.Sprintf(" (%+.2f %%)", relative)
	}
	rows := [][]string{
		row("Mean KLD", three(block.MeanKLD)+" nats", span(block.MeanKLDCI, three), ""),
		row("Top-1 agreement", percent(block.Top1)+" %", span(block.Top1CI, percent), ""),
		row("Top-5 agreement", percent(block.Top5)+" %", span(block.Top5CI, percent), p.dim("ref's choice among the coder's five")),
		row("Perplexity change", signed(overall.Delta), span(overall.DeltaCI, signed), change),
		row("RMS change Δp", three(block.RMSDeltaP)+" %", span(block.RMSDeltaPCI, three), p.dim("in the true token's probability")),
	}
	if block.MaxKLD == 0 {
		rows[0][3] = "the models' predictions are identical"
	} else {
		rows = append(rows, []string{"KLD per token", fmt.Sprintf("median %s, p90 %s, p99 %s, p99.9 %s, max %s",
			three(block.MedianKLD), three(block.P90KLD), three(block.P99KLD), three(block.P999KLD), three(block.MaxKLD))})
	}
	if coder, ref := block.ExcludedMassCoder, block.ExcludedMassRef; coder != nil && ref != nil && max(*coder, *ref) >= 1e-4 {
		rows = append(rows, []string{"Left out", p.alert(fmt.Sprintf(
			"ref %s %%, coder %s %% of probability, outside the shared vocabulary", three(100**ref), three(100**coder)))})
	}
	p.table("llll", rows...)
}

func (p *page) domains(block *results.Block) {
	if len(block.Domains) == 0 || block.Domains[0].ScoredTokens == block.ScoredTokens {
		return
	}
	p.heading("Domains", "")
	rows := [][]string{p.header("", "tokens", "mean KLD", "", "top-1 %", "ppl ref", "ppl coder", "change")}
	for _, d := range block.Domains {
		rows = append(rows, []string{
			keepStart(d.Name, 14), thousands(d.ScoredTokens), three(d.MeanKLD), p.dim(span(d.MeanKLDCI, three)),
			percent(d.Top1), five(d.Ref), five(d.Coder), signed(d.Delta),
		})
	}
	p.table("lrrlrrrr", rows...)
}

func (p *page) worstTokens(tokens []results.WorstToken) {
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
