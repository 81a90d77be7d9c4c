// Package layout names the parts of a run's folder, for those who write it and those who read it.
package layout

// The files and the folder of figures.
const (
	Result = "result.json"
	Run    = "run.json"
	Tokens = "tokens.parquet"
	Plots  = "plots"
)

// The figures.
const (
	LayerCosines    = "layer-cosines.png"
	KLDDistribution = "kld-distribution.png"
	TierShares      = "tier-shares.png"
)

// VersionKey holds the format version in a Parquet file's key-value metadata.
const VersionKey = "format_version"
