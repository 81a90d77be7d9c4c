package folder

import (
	"time"

	"github.com/moeval/moeval/results/schema"
)

// The marks of a ShardDocument.
const (
	ShardKind          = "shard"
	ShardFormatVersion = 1
)

// ShardDocument is a shard's result.json. It has no figures, so that a part cannot be taken for the whole.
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

// ShardSchema describes a ShardDocument.
var ShardSchema = schema.Of[ShardDocument]("shard", "The result of one shard of a run", ShardFormatVersion)
