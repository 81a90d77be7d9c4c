package stream

import "math"

// Interim is what a comparison has found so far. A job that takes its ref through twice has one for each set of coders.
type Interim struct {
	// The cosines are those after so many Layers, of Depth. Once a wave has ended, that is all of them.
	Layers, Depth int
	// The KLDs are those of so many Scored tokens, of AllScored. Only waves that have ended count.
	Scored, AllScored int
	Coders            []Standing
}

// Standing is one coder's means so far. What has not been measured is NaN.
type Standing struct {
	Name             string
	StateCosine, KLD float64
}

// tellWaves tells the figures of the sequences that are done, whether by this attempt or by an earlier one.
func (r *runner) tellWaves() {
	layers := r.job.depth()
	if r.done.Count == 0 {
		layers = 0
	}
	r.tell(r.done.Accumulator.Measurements, r.done.Count, layers)
}

// tellLayers tells the cosines of the job's first wave. A later wave's early layers say less than what is known.
func (w *wave) tellLayers(layers int) {
	if w.first == 0 && !w.dev.Idle() {
		w.runner.tell(w.Measurements, len(w.sequences), layers)
	}
}

// tell takes the measurements of the job's first sequences, which have been through so many layers.
func (r *runner) tell(measurements []Measurement, sequences, layers int) {
	j := r.job
	if j.Interim == nil || len(measurements) == 0 {
		return
	}
	interim := Interim{Layers: layers, Depth: j.depth(), AllScored: j.scoredTokens(0, len(j.Sequences))}
	for index, coder := range j.Models[1:] {
		if coder.IsControl || coder.Caching != nil && coder.Caching.Lambda > 0 { // which only stand beside a coder
			continue
		}
		m := &measurements[index]
		if m.Fault != "" {
			continue
		}
		interim.Scored = len(m.Tokens)
		standing := Standing{Name: coder.Name, StateCosine: math.NaN(), KLD: at(&r.klds, index).of(m.Tokens)}
		if layers > 0 && len(m.Layers) > 0 && !r.done.Uncompared {
			var sum float64
			for _, own := range m.Layers[min(layers, len(m.Layers))-1].StateCosineSums {
				sum += own
			}
			standing.StateCosine = sum / float64(j.tokens(0, sequences))
		}
		interim.Coders = append(interim.Coders, standing)
	}
	j.Interim(interim)
}

// runningKLD is the mean of a list of tokens that only grows.
type runningKLD struct {
	sum   float64
	count int
}

func (k *runningKLD) of(tokens []Token) float64 {
	for _, token := range tokens[k.count:] {
		k.sum += token.KLD
	}
	k.count = len(tokens)
	return k.sum / float64(k.count)
}
