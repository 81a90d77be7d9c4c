package results

import "strconv"

// The figures of a run, as the names of their files without an extension.
const (
	FigureLayerCosines     = "layer-cosines"
	FigureKLDDistribution  = "kld-distribution"
	FigureTierShares       = "tier-shares"
	FigureTaskScores       = "task-scores"
	FigureFlips            = "flips"
	FigureLayerErrors      = "layer-errors"
	FigureLayerAttribution = "layer-attribution"
	FigureLayerRouting     = "layer-routing"
	FigureLayerWeights     = "layer-weights"
)

// The figures of a comparison, which also has a LayerCosines, a TierShares and a TaskScores.
const (
	FigureKLDSize         = "kld-size"
	FigureMeanKLD         = "mean-kld"
	FigureKLDTails        = "kld-tails"
	FigurePairedKLD       = "paired-kld"
	FigurePairedScores    = "paired-scores"
	FigureLayerMap        = "layer-heat-map"
	FigureAttributionMap  = "attribution-heat-map"
	FigureGrades          = "grades"
	FigurePairedGrades    = "paired-grades"
	FigurePruningSpeed    = "pruning-speed"
	FigurePruningSize     = "pruning-size"
	FigurePruningRouting  = "pruning-routing"
	FigureKVSpeed         = "kv-speed"
	FigureKVBackendTruth  = "kv-backend-truth"
	FigureKVCompactTask   = "kv-compact-task"
	FigureKVLongBenchMini = "kv-longbench-mini"
	FigureKVRatios        = "kv-ratios"
	FigureCoverage        = "campaign-coverage"
	FigureChecks          = "campaign-checks"
)

// The figures of the command experts.
const (
	FigureExpertMap    = "expert-heat-map"
	FigureHitRates     = "hit-rates"
	FigureExpertLayers = "expert-layers"
)

// The figures of the command kv, which also has KVBytesAt each context.
const (
	FigureKVLatency = "kv-latency"
	FigureKVTasks   = "kv-tasks"
	FigureKVAnswers = "kv-longbench"

	kvBytes = "kv-kld-bytes-"
)

// FigureKVBytesAt names the figure of KLD against bytes at a context length.
func FigureKVBytesAt(context int) string { return kvBytes + strconv.Itoa(context) }

// BenchmarkNames are those that FigureOf takes.
var BenchmarkNames = []string{"kld", "aime2025", "livecodebench", "longbench"}

// FigureOf names a benchmark's figure where there are several benchmarks.
func FigureOf(benchmark, figure string) string { return benchmark + "-" + figure }

// FigureOfSet names the figure of one of a comparison's sets, counted from 1, that may not be ranked together.
func FigureOfSet(number int, figure string) string {
	if number == 1 {
		return figure
	}
	return "set" + strconv.Itoa(number) + "-" + figure
}
