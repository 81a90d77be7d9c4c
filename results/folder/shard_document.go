package folder

import "time"

// This file holds the result.json of one shard of a run.

// The marks of a Document.
const (
	ShardKind          = "shard"
	ShardFormatVersion = 1
)

// ShardDocument has no figures, so that a part cannot be taken for the whole. Those come from merge.
type ShardDocument struct {
	Kind          string  `json:"kind"`
	FormatVersion int     `json:"format_version"`
	Command       string  `json:"command"`
	Index         int     `json:"index"` // from 0
	Count         int     `json:"count"`
	Sequences     int     `json:"sequences"`
	WallSeconds   float64 `json:"wall_seconds"`
	// WeightsWritten is when the models' files last were, if they are named by their paths.
	WeightsWritten time.Time `json:"weights_written,omitzero"`
	// Findings identifies the file that belongs to it.
	Findings string `json:"findings_sha256"`
}
