package results

import (
	"regexp"
	"strings"
)

// This file names the parts of a run's folder, for those who write it and those who read it.

// The files, and the folders of figures and of a comparison's tables.
const (
	ResultFile         = "result.json"
	RunFile            = "run.json"
	TokensFile         = "tokens.parquet"
	SamplesFile        = "samples.jsonl"
	JournalFile        = "journal.jsonl" // only until the run is complete
	ProfileFile        = "profile.json"  // only of the command experts
	ReportHTMLFile     = "report.html"
	ReportMarkdownFile = "report.md"
	PlotsFolder        = "plots"
	TablesFolder       = "tables"
)

// The parts that serve moeval alone. A run is unfinished for as long as it has the folder Progress.
const (
	LockFile       = ".moeval-lock"
	ProgressFolder = "moeval-progress"
	ShardFile      = "shard.bin"
	// Staging, within Progress, holds results until they are whole.
	StagingFolder = "staging"
	// ReplacementFolder is where a run works while its folder still holds what it is to replace.
	ReplacementFolder = "moeval-replacement"
)

// BinaryMark begins Shard, and every file of saved progress.
const BinaryMark = "moeval\x00"

// The parts that only a campaign has.
const (
	ManifestFile  = "manifest.json"
	ExchangesFile = "exchanges.jsonl"
	JUnitFile     = "junit.xml"
	LogsFolder    = "logs"
)

// LogFile matches every file that a campaign may leave in its folder Logs: a cell's number, and a block.
var LogFile = regexp.MustCompile(`^\d+-(e2e|runtime|benchmark)\.log$`)

// VersionKey holds the format version in a Parquet file's key-value metadata.
const VersionKey = "format_version"

// TableNames are those of the tables of a comparison, of kv and of a campaign. One that is used again gets a number: ranking-2.
var TableNames = []string{
	"ranking", "paired-kld", "paired-scores", "scores", "tails", "domains", "tiers", "costliest-layers", "layers", "grades",
	"pruning", "pruning-speed", "pruning-routing", "kv-backend-truth", "kv-compact-task", "kv-longbench-mini", "coverage", "checks", "cells",
	"kv-ratios", "kv-profiles", "kv-steps", "kv-tasks", "kv-longbench", "kv-selector", "kv-settings",
	"kv-divergence", "kv-bytes", "kv-packing", "kv-task-rates", "kv-selector-weights",
	"campaign-cells", "campaign-matrix", "campaign-checks", "campaign-rates", "campaign-agreement",
}

// TableFile matches every file that a comparison may leave in its folder Tables. Any other is the user's.
var TableFile = regexp.MustCompile(`^(` + strings.Join(TableNames, "|") + `)(-\d+)?\.(csv|md)$`)

// FigureOwnAnswers is the domain of a grading's fingerprint that covers only the answers which its responses held.
const FigureOwnAnswers = "own answers"
