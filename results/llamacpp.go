package results

// LlamaCpp holds the statistics that llama-perplexity prints, computed as that tool computes them.
type LlamaCpp struct {
	PPLCoder      StandardError `json:"ppl_coder"`
	PPLRef        StandardError `json:"ppl_ref"`
	Correlation   *float64      `json:"log_ppl_correlation_pct"` // nil if either loss does not vary
	LogPPLRatio   StandardError `json:"log_ppl_ratio"`
	PPLRatio      StandardError `json:"ppl_ratio"`
	PPLDifference StandardError `json:"ppl_difference"`
	MeanKLD       StandardError `json:"mean_kld"`
	MeanDeltaP    StandardError `json:"mean_delta_p_pct"`
	RMSDeltaP     StandardError `json:"rms_delta_p_pct"`
	SameTop       StandardError `json:"same_top_p_pct"`

	// The points run from the maximum down to the minimum.
	KLDPoints    []Point `json:"kld_points"`
	DeltaPPoints []Point `json:"delta_p_pct_points"`
}

// StandardError is a value with one standard error, tokens being taken as independent. That error is too
// small for real text, and is nil for ten tokens or fewer.
type StandardError struct {
	Value float64  `json:"value"`
	Error *float64 `json:"stderr"`
}

// Point is the value below which the given percentage of tokens lies.
type Point struct {
	Percent float64 `json:"pct"`
	Value   float64 `json:"value"`
}
