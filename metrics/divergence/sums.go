package divergence

import "math"

// This file is for devices that reduce each band of logits themselves.

// AddSum counts a band by its largest logit, and its Σ exp(logit - largest).
func (m *Mass) AddSum(largest float32, sum float64) {
	m.raise(largest)
	m.sum += sum * math.Exp(float64(largest)-m.shift)
}

// BandSums is two models' logits for a band, reduced. A model's sum is NaN if any of its logits is not finite.
type BandSums struct {
	RefTop                                  int32 // the id of the ref's largest logit; of equals, the lowest
	RefLargest, CoderLargest, CoderAtRefTop float32
	RefSum, CoderSum                        float64 // Σ exp(logit - the model's largest)
	Weighted                                float64 // Σ exp(ref logit - RefLargest) × (ref logit - coder logit)
}

// AddSums is Add for a reduced band, except that it leaves the coder's best tokens to AddRanked.
func (p *Pair) AddSums(band BandSums) {
	if p.Ref.sum == 0 || float64(band.RefLargest) > p.Ref.shift {
		p.refTop, p.coderAtRefTop = band.RefTop, band.CoderAtRefTop
	}
	p.weighted *= p.Ref.raise(band.RefLargest)
	p.weighted += band.Weighted * math.Exp(float64(band.RefLargest)-p.Ref.shift)
	p.Ref.AddSum(band.RefLargest, band.RefSum)
	p.Coder.AddSum(band.CoderLargest, band.CoderSum)
}

// AddRanked offers one of the coder's logits for its Ranked best. Of equals, the lower id must come first.
func (p *Pair) AddRanked(id int32, logit float32) { p.rank(int(id), []float32{logit}) }

// CoderAtRefTop returns the coder's logit for the ref's most probable token, which is what Ahead compares with.
func (p *Pair) CoderAtRefTop() float32 { return p.coderAtRefTop }
