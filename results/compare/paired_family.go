package compare

import "github.com/moeval/moeval/metrics"

// JudgeKLDs tests pairs of models as a group of runs is tested, allowing for their number. Each model is given by its
// sums of KLD over the same sequences. It returns each pair's verdict, such as WithinNoise.
func JudgeKLDs(sums [][2][]metrics.Cluster) (verdicts []string) {
	pairs := make([]Pair, len(sums))
	for index, both := range sums {
		pairs[index] = pairKLD(both[0], both[1])
	}
	judge(pairs)
	for _, pair := range pairs {
		verdicts = append(verdicts, pair.Verdict)
	}
	return verdicts
}
