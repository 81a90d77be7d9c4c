package summary

import "github.com/moeval/moeval/results/wording"

// Short names for the wording that the reports share.
var (
	atLeast       = wording.AtLeast
	cosine        = wording.Cosine
	count         = wording.Count
	duration      = wording.Duration
	escape        = wording.Escape
	figure        = wording.Figure
	five          = wording.Five
	orDash        = wording.OrDash
	percent       = wording.Percent
	points        = wording.Points
	probeContexts = wording.ProbeContexts
	sampling      = wording.Sampling
	scoreName     = wording.ScoreName
	signed        = wording.Signed
	signedTenth   = wording.SignedTenth
	size          = wording.Size
	span          = wording.Span
	tenth         = wording.Tenth
	tenths        = wording.Tenths
	thousands     = wording.Thousands
	three         = wording.Three
	whole         = wording.Whole
)
