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

// VersionKey holds the format version in a Parquet file's key-value metadata.
const VersionKey = "format_version"
