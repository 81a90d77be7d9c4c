package evals

import (
	"slices"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/results"
)

// controls returns the models that measure the effect of coders' settings, which a job takes after the coders. places
// has, for each coder, the index of its control among the job's measurements, or 0 if it has none.
func (c *Comparison) controls() (controls []*stream.Model, places []int) {
	coders := c.Models.Models[1:]
	places = make([]int, len(coders))
	for index, coder := range coders {
		if coder.Control == nil || c.served() {
			continue
		}
		if !slices.Contains(controls, coder.Control) {
			controls = append(controls, coder.Control)
		}
		places[index] = len(coders) + slices.Index(controls, coder.Control)
	}
	return controls, places
}

func differingSettings(coder llm.Model) (settings []results.Setting) {
	for _, difference := range coder.Mismatches {
		layers := append([]int{}, difference.Layers...)
		settings = append(settings, results.Setting{
			Name: difference.Name, Ref: difference.Ref, Coder: difference.Coder, Layers: layers,
		})
	}
	return settings
}

// controlKLDs has an entry for each of a coder's tokens. It is nil if the coder has no control, or if some shards
// are of a release that measured none.
func (f *findings) controlKLDs(coder int) []float64 {
	if f.Controls == nil || f.Controls[coder] == 0 {
		return nil
	}
	tokens := f.measurements[f.Controls[coder]].Tokens
	if len(tokens) != len(f.measurements[coder].Tokens) {
		return nil
	}
	klds := make([]float64, len(tokens))
	for index, token := range tokens {
		klds[index] = token.KLD
	}
	return klds
}
