package prune

import (
	"fmt"

	"github.com/moeval/moeval/results/wording"
)

// Basis says, in sentences, what the figures of the sweep that a row belongs to rest on.
func (r Row) Basis() []string {
	d, source := r.DeviceConstants, "given"
	if r.DeviceMeasured {
		source = "timed on this machine in a brief trial"
	}
	show := func(value *float64) string {
		if value == nil {
			return "unknown"
		}
		return wording.Three(*value)
	}
	data := r.DataSource
	if data == "sample" {
		data = "the built-in sample"
	}
	protected := "best " + wording.Count(*r.Protect, "expert")
	if *r.Protect == 1 {
		protected = "best expert"
	}
	return []string{
		fmt.Sprintf("Experts were ranked on %s tokens. Quality is measured on the %s scored tokens in %s of %s, "+
			"and hit rates on all their %s tokens.",
			wording.Thousands(r.CalibrationTokens), wording.Thousands(r.ScoredTokens),
			wording.Count(r.Sequences, "sequence"), data, wording.Thousands(r.Tokens)),
		fmt.Sprintf("Cache-prior routing has lambda %v, and protects each token's %s.", *r.Lambda, protected),
		fmt.Sprintf("Speeds are modelled, from the constants of --device %s, which were %s: prefill %s tok/s, decode %s ms a token, "+
			"reads %s GB/s with one reader and %s with four.",
			d.Name, source, show(d.PrefillTokensPerSecond), show(d.ComputeMilliseconds), show(d.OneReader), show(d.FourReaders)),
	}
}
