package results

import "github.com/moeval/moeval/metrics"

// Setting is one in which the coder's network differs from the ref's, such as its rotary frequencies.
type Setting struct {
	Name   string `json:"name"`
	Ref    string `json:"ref"`
	Coder  string `json:"coder"`
	Layers []int  `json:"layers"` // the ref's that have it; empty if it is outside the layers
}

// SettingsEffect is the divergence from the ref of its own weights under the coder's settings, on the same tokens as
// the coder's.
type SettingsEffect struct {
	MeanKLD   float64           `json:"mean_kld"`
	MeanKLDCI *metrics.Interval `json:"mean_kld_ci95"`
	// Share is MeanKLD in per cent of the coder's. Errors do not add up exactly, so it can pass 100. It is 0 if
	// the coder has no KLD.
	Share float64 `json:"share_pct"`
}
