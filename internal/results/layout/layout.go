// Package layout names the parts of a run's folder, for those who write it and those who read it.
package layout

// The files and the folder of figures.
const (
	Result  = "result.json"
	Run     = "run.json"
	Tokens  = "tokens.parquet"
	Samples = "samples.jsonl"
	Journal = "journal.jsonl" // only until the run is complete
	Plots   = "plots"
)

// The figures.
const (
	LayerCosines    = "layer-cosines.png"
	KLDDistribution = "kld-distribution.png"
	TierShares      = "tier-shares.png"
	TaskScores      = "task-scores.png"
	Flips           = "flips.png"
)

// Figures lists them all.
var Figures = []string{LayerCosines, KLDDistribution, TierShares, TaskScores, Flips}

// FigureOf names a benchmark's figure in a run of several benchmarks.
func FigureOf(benchmark, figure string) string { return benchmark + "-" + figure }

// VersionKey holds the format version in a Parquet file's key-value metadata.
const VersionKey = "format_version"
