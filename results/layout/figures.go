package layout

import (
	"regexp"
	"strconv"
	"strings"
)

// The figures of a run, as the names of their files without an extension.
const (
	LayerCosines     = "layer-cosines"
	KLDDistribution  = "kld-distribution"
	TierShares       = "tier-shares"
	TaskScores       = "task-scores"
	Flips            = "flips"
	LayerErrors      = "layer-errors"
	LayerAttribution = "layer-attribution"
	LayerRouting     = "layer-routing"
	LayerWeights     = "layer-weights"
)

// The figures of a comparison, which also has a LayerCosines, a TierShares and a TaskScores.
const (
	KLDSize         = "kld-size"
	MeanKLD         = "mean-kld"
	KLDTails        = "kld-tails"
	PairedKLD       = "paired-kld"
	PairedScores    = "paired-scores"
	LayerMap        = "layer-heat-map"
	AttributionMap  = "attribution-heat-map"
	Grades          = "grades"
	PairedGrades    = "paired-grades"
	PruningSpeed    = "pruning-speed"
	PruningSize     = "pruning-size"
	PruningRouting  = "pruning-routing"
	KVSpeed         = "kv-speed"
	KVBackendTruth  = "kv-backend-truth"
	KVCompactTask   = "kv-compact-task"
	KVLongBenchMini = "kv-longbench-mini"
	KVRatios        = "kv-ratios"
	Coverage        = "campaign-coverage"
	Checks          = "campaign-checks"
)

// The figures of the command experts.
const (
	ExpertMap    = "expert-heat-map"
	HitRates     = "hit-rates"
	ExpertLayers = "expert-layers"
)

// The figures of the command kv, which also has KVBytesAt each context.
const (
	KVLatency = "kv-latency"
	KVTasks   = "kv-tasks"
	KVAnswers = "kv-longbench"

	kvBytes = "kv-kld-bytes-"
)

// KVBytesAt names the figure of KLD against bytes at a context length.
func KVBytesAt(context int) string { return kvBytes + strconv.Itoa(context) }

// Benchmarks are those that FigureOf takes.
var Benchmarks = []string{"kld", "aime2025", "livecodebench", "longbench"}

var figureFile = regexp.MustCompile(`^(set[0-9]+-)?((` + strings.Join(Benchmarks, "|") + `)-)?(` + strings.Join([]string{
	LayerCosines, KLDDistribution, TierShares, TaskScores, Flips, LayerErrors, LayerAttribution, LayerRouting, LayerWeights,
	KLDSize, MeanKLD, KLDTails, PairedKLD, PairedScores, LayerMap, AttributionMap, Grades, PairedGrades,
	PruningSpeed, PruningSize, PruningRouting, KVSpeed, KVBackendTruth, KVCompactTask, KVLongBenchMini, Coverage, Checks,
	ExpertMap, HitRates, ExpertLayers, KVRatios, KVLatency, KVTasks, KVAnswers, kvBytes + "[0-9]+",
}, "|") + `)\.(png|svg)$`)

// FigureOf names a benchmark's figure where there are several benchmarks.
func FigureOf(benchmark, figure string) string { return benchmark + "-" + figure }

// FigureOfSet names the figure of one of a comparison's sets, counted from 1, that may not be ranked together.
func FigureOfSet(number int, figure string) string {
	if number == 1 {
		return figure
	}
	return "set" + strconv.Itoa(number) + "-" + figure
}

// IsFigure says whether a run or a comparison may leave a file of this name in its folder Plots. Any other is the user's.
func IsFigure(file string) bool { return figureFile.MatchString(file) }
