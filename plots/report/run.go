package report

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/wording"
)

var benchmarkTitles = map[string]string{
	results.KLD: "Divergence", results.AIME2025: "AIME 2025", results.LiveCodeBench: "LiveCodeBench", results.LongBench: "LongBench",
}

// benchmark is one block of a run.
type benchmark struct {
	*results.Block
	name   string
	folder *results.Folder
}

// titled tells a suite's benchmarks apart.
func (b benchmark) titled(title string) string {
	if len(b.folder.Document.Blocks()) > 1 {
		return benchmarkTitles[b.name] + ": " + strings.ToLower(title[:1]) + title[1:]
	}
	return title
}

// OfRun reports on one coder's run.
func OfRun(folder results.Folder, drawn []plots.Figure) (html, markdown []byte, err error) {
	document := folder.Document
	var benchmarks []benchmark
	for _, block := range document.Blocks() {
		benchmarks = append(benchmarks, benchmark{block, document.Benchmark(block), &folder})
	}
	if len(benchmarks) == 0 {
		return nil, nil, errors.New("the result holds no benchmark to report on")
	}
	p := &sheet{Footer: footer(folder.Run), names: publicNames{}}
	p.names.addDistinct(document.Model, document.BaseModel)
	p.names.addInputs(folder.Run)
	p.Title = p.names.add(document.Model) + " against " + p.names.add(document.BaseModel)
	p.Subtitle = fmt.Sprintf("The coder, %s, is compared with the ref, %s.",
		sized(p.names.add(document.Model), document.ModelBytes, document.ModelBitsPerWeight),
		sized(p.names.add(document.BaseModel), document.BaseModelBytes, document.BaseModelBitsPerWeight))

	for i, b := range benchmarks {
		p.names.add(b.DataSource)
		verdict := b.verdict()
		if i == len(benchmarks)-1 {
			verdict = append(verdict, remarks(document.Caveats, folder.Run.Warnings)...)
		}
		p.add(b.titled("Verdict"), verdict...)
	}
	p.LastOfVerdict = len(p.Sections) - 1
	p.add("Figures", pictures(drawn)...)
	for _, b := range benchmarks {
		ranked, byKLD := rankLayers(b.Layers)
		p.add(b.titled("Layers that cost most"), layerDetails(ranked, byKLD, b.Attribution)...)
		p.add(b.titled("Details"), slices.Concat(b.scores(), b.divergence(), b.tiers(), b.llamaCpp(), b.cosines())...)
		p.add(b.titled("Worst tokens"), worstTokens(b.WorstTokens, b.Divergence != nil && b.LowerBound)...)
		p.add(b.titled("Flipped problems"), b.flipped()...)
	}
	p.add("Settings", runSettings(folder)...)
	return p.render()
}

func sized(name string, bytes int64, bits float64) string {
	var details []string
	if bytes > 0 {
		details = append(details, wording.Size(bytes))
	}
	if bits > 0 {
		details = append(details, hundredth(bits)+" bits per weight")
	}
	if len(details) == 0 {
		return name
	}
	return name + " (" + strings.Join(details, ", ") + ")"
}

func hundredth(value float64) string { return fmt.Sprintf("%.2f", value) }
