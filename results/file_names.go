package results

// This file names the parts of a run's folder, for those who write it and those who read it.

// The files, and the folders of figures and of a comparison's tables.
const (
	ResultFile         = "result.json"
	RunFile            = "run.json"
	TokensFile         = "tokens.parquet"
	SamplesFile        = "samples.jsonl"
	JournalFile        = "journal.jsonl" // only until the run is complete
	ProfileFile        = "profile.json"  // of the commands experts and prune
	ReportHTMLFile     = "report.html"
	ReportMarkdownFile = "report.md"
	PlotsFolder        = "plots"
	TablesFolder       = "tables"
)

// The parts that serve moeval alone. A run is unfinished for as long as it has a ProgressFolder.
const (
	LockFile       = ".moeval-lock"
	ProgressFolder = "moeval-progress"
	ShardFile      = "shard.bin"
	// StagingFolder, within ProgressFolder, holds results until they are whole.
	StagingFolder = "staging"
	// ReplacementFolder is where a run works while its folder still holds what it is to replace.
	ReplacementFolder = "moeval-replacement"
)

// BinaryMark begins ShardFile, and every file of saved progress.
const BinaryMark = "moeval\x00"

// The parts that only a campaign has.
const (
	ManifestFile  = "manifest.json"
	ExchangesFile = "exchanges.jsonl"
	JUnitFile     = "junit.xml"
	LogsFolder    = "logs"
)

// MixCommand is the one that searches for each tensor's type. Its coders have sub-folders even if there is only one.
const MixCommand = "mix"

// The parts that only its runs have.
const (
	SensitivitiesFile = "sensitivities.json"
	ImatrixFile       = "imatrix.gguf"
	LegacyImatrixFile = "imatrix.dat"
	RecipesFolder     = "recipes"
)

// RecipeFile is the path of a mix's recipe within its run's folder. expertsSize may be empty.
func RecipeFile(size, expertsSize string) string {
	if expertsSize != "" {
		size += "-experts-" + expertsSize
	}
	return RecipesFolder + "/" + size + ".txt"
}

// VersionKey holds the format version in a Parquet file's key-value metadata.
const VersionKey = "format_version"

// FigureOwnAnswers is the domain of a grading's fingerprint that covers only the answers which its responses held.
const FigureOwnAnswers = "own answers"
