package layout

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

var figures = []string{
	LayerCosines, KLDDistribution, TierShares, TaskScores, Flips, LayerErrors, LayerAttribution, LayerRouting, LayerWeights,
}

// FigureOf names a benchmark's figure where there are several benchmarks.
func FigureOf(benchmark, figure string) string { return benchmark + "-" + figure }

// FigureFiles lists every file that a run or a comparison may leave in its folder Plots. Any other is the user's.
func FigureFiles() []string {
	var files []string
	for _, figure := range figures {
		for _, name := range []string{figure, FigureOf("kld", figure), FigureOf("aime2025", figure), FigureOf("livecodebench", figure), FigureOf("longbench", figure)} {
			files = append(files, name+".png", name+".svg")
		}
	}
	return files
}
