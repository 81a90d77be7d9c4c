package summary

import (
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/wording"
)

// differingSettings goes before any figure, which a reader would otherwise book to the coder's weights.
func (p *sheet) differingSettings(document results.Document) {
	if len(document.DifferingSettings) == 0 {
		return
	}
	p.line("")
	p.paragraph("", p.bold, "The settings of "+document.Model+" are not the ref's")
	for _, setting := range document.DifferingSettings {
		p.paragraph("  ", p.alert, wording.Setting(setting)+".")
	}
	for _, block := range document.Blocks() {
		effect := wording.SettingsEffect(block.SettingsEffect)
		if len(document.Blocks()) > 1 {
			effect = document.Benchmark(block) + ": " + effect
		}
		p.paragraph("  ", p.alert, effect)
	}
}
