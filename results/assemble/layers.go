package assemble

import (
	"slices"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results"
)

const deepLayers = 4

func layers(in Input) []results.Layer {
	cosine := func(sums []float64) (float64, *metrics.Interval) {
		clusters := make([]metrics.Cluster, len(in.Sequences))
		for i, sequence := range in.Sequences {
			clusters[i] = metrics.Cluster{Sum: sums[i], Count: len(sequence.IDs)}
		}
		value, interval := mean(clusters, -1, 1)
		return min(max(value, -1), 1), interval // rounding can carry a cosine just past 1
	}
	rows := make([]results.Layer, len(in.Layers))
	for i, layer := range in.Layers {
		row := results.Layer{
			Layer: i, Kind: layer.Kind, MoE: layer.MoE, Seconds: layer.Seconds, MoESeconds: layer.FeedForwardSeconds,
			LayerDetail: layer.Detail,
		}
		if !layer.NoFeedForward {
			value, interval := cosine(layer.MoECosineSums)
			row.MoECos, row.MoECosCI = &value, interval
		}
		row.StateCos, row.StateCosCI = cosine(layer.StateCosineSums)
		rows[i] = row
	}
	return rows
}

// addTiers takes the number of the headline's sequences, on which alone the routing must have been counted.
func addTiers(block *results.Block, in Input, benchmark, headline int) (warnings []string) {
	var routed []int
	for i, layer := range in.Layers {
		if layer.MoE {
			routed = append(routed, i)
		}
	}
	if len(routed) == 0 {
		return nil
	}
	if slices.ContainsFunc(in.Sequences[headline:], func(sequence Sequence) bool { return !sequence.Uncounted }) {
		return []string{"tiers are left out, since an earlier moeval counted the code passages' routing " +
			"with the problems': run the shards again"}
	}
	own := len(in.Layers[routed[0]].Tiers) > 0
	routing := func(i int) Routing { return in.Layers[i].Routing[benchmark] }
	lacksHalf := func(i int) bool { return min(total(routing(i).Selections[0]), total(routing(i).Selections[1])) == 0 }
	if !own && slices.ContainsFunc(routed, lacksHalf) {
		return []string{"tiers are ranked on one half of the sequences and counted on the other, " +
			"so one sequence gives none: use more data or a smaller --ctx"}
	}
	percents := [2]float64{15, 30}
	if in.TierPercents != nil {
		percents = *in.TierPercents
	}
	// The first MoE layer has no prediction, so a model with only that one needs none to be measured.
	predicts := func(i int) bool { return len(routing(i).Predicted[0]) > 0 }
	lookAhead := len(routed) == 1 || slices.ContainsFunc(routed, predicts)

	var all, deep moe.TierTally
	window := routed[max(0, len(routed)-deepLayers):]
	for _, i := range routed {
		tiers, counts := in.Layers[i].Tiers, routing(i)
		var tally moe.TierTally
		if own {
			tally = moe.CountTiers([2][]uint8{tiers, tiers}, counts.Selections, counts.Predicted)
		} else {
			tally = moe.CrossFitTiers(counts.Selections, counts.Predicted, percents[0], percents[1])
		}
		block.Layers[i].Tiers = new(shares(tally, lookAhead))
		all.Add(tally)
		if i >= window[0] {
			deep.Add(tally)
		}
	}
	block.Tiers = &results.Tiers{
		Source:     "cross-fitted",
		TierShares: shares(all, lookAhead),
		Deep:       shares(deep, false).HotWarm,
		DeepFirst:  window[0],
		DeepLast:   window[len(window)-1],
	}
	if in.ProfiledTiers {
		block.Tiers.Source = "profile"
	} else if own {
		block.Tiers.Source = "expert_tiers"
	}
	return nil
}

func shares(tally moe.TierTally, lookAhead bool) results.TierShares {
	ofSelections := func(count int64) float64 { return 100 * float64(count) / float64(total(tally.Selections[:])) }
	ofExperts := func(count int64) float64 { return 100 * float64(count) / float64(total(tally.Experts[:])) }
	hot, warm, cold := tally.Selections[0], tally.Selections[1], tally.Selections[2]
	found := results.TierShares{
		Hot:           ofSelections(hot),
		Warm:          ofSelections(warm),
		Cold:          ofSelections(cold),
		HotWarm:       ofSelections(hot + warm),
		ChanceHot:     ofExperts(tally.Experts[0]),
		ChanceHotWarm: ofExperts(tally.Experts[0] + tally.Experts[1]),
	}
	if lookAhead {
		found.LookAhead = new(ofSelections(hot + warm + tally.PredictedCold))
	}
	return found
}

func total[N int64 | float64](values []N) (sum N) {
	for _, value := range values {
		sum += value
	}
	return sum
}
