package view

import (
	"fmt"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/metrics/moe"
)

func parseTiered(arguments string) (View, error) {
	var chosen []*formats.Format
	for name := range strings.SplitSeq(arguments, ",") {
		format, err := parseFormat(name)
		if err != nil {
			return View{}, err
		}
		chosen = append(chosen, format)
	}
	if len(chosen) != 3 {
		return View{}, fmt.Errorf(
			"%d formats are named: give those of the hot, the warm and the cold experts, as in tiered:Q8_0,Q4_0,Q2_0",
			len(chosen))
	}
	apply := func(network *blocks.Network, evidence Evidence) ([]string, error) {
		r := newRounding(evidence)
		for index := range network.Layers {
			mixture, routed := network.Layers[index].FeedForward.(*blocks.Mixture)
			if !routed {
				continue
			}
			mixture.Tiers = assignTiers(evidence, index, network.Layers[index].Origins())
			for expert, gated := range mixture.Experts {
				for _, linear := range gated.Linears() {
					r.round(linear.Weights, chosen[mixture.Tiers[expert]-moe.Hot])
				}
			}
		}
		return r.report()
	}
	return View{Ranks: true, Rounds: true, Apply: apply}, nil
}

// assignTiers takes a profile's own tiers, or else shares out the experts that are left by their counts.
func assignTiers(evidence Evidence, layer int, origins []int32) []uint8 {
	counts := make([]int64, len(origins))
	if evidence.Usage != nil {
		if own := evidence.Usage[layer].Tiers; own != nil {
			return picked(own, origins)
		}
		counts = picked(evidence.Usage[layer].Counts, origins)
	}
	return moe.AssignTiers(counts, evidence.TierPercents[0], evidence.TierPercents[1])
}
