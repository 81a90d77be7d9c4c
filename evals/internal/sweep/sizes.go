package sweep

import (
	"slices"

	"github.com/moeval/moeval/internal/metrics/cost"
	"github.com/moeval/moeval/internal/results/pruning"
)

// format names the format of the sizes, as a part of a key.
func (s *Sweep) format() string {
	if s.ExpertFormat != "" {
		return pruning.KeyPart(s.ExpertFormat)
	}
	var formats []string
	for _, layer := range s.Lineup.Models[0].Network.Layers {
		formats = append(formats, layer.ExpertFormats()...)
	}
	if formats = slices.Compact(formats); len(formats) != 1 {
		return "mixed"
	}
	return pruning.KeyPart(formats[0])
}

// size counts a variant's experts. Where they differ in size, it is final only once they are chosen.
func (s *Sweep) size(v *variant) {
	v.Experts = cost.Experts{}
	held := 0.0
	for _, layer := range v.model.Network.Layers {
		weights, stored := layer.ExpertWeights()
		if len(weights) == 0 {
			continue
		}
		bytes := 0.0
		for expert := range weights {
			if s.ExpertFormat == "" {
				bytes += float64(stored[expert])
			} else {
				bytes += float64(weights[expert]) * s.ExpertBits / 8
			}
		}
		v.Kept, held = max(v.Kept, len(weights)), held+bytes*min(1, float64(s.CacheExperts)/float64(len(weights)))
		v.Experts = cost.Experts{Layers: v.Experts.Layers + 1, Count: v.Experts.Count + len(weights), Bytes: v.Experts.Bytes + bytes}
	}
	if s.CacheExperts > 0 {
		v.ResidentGB = new(held / cost.GB)
	}
}

// capacity is of each layer's cache. It goes by the ref's mean expert, so that it is known before the calibration.
func (s *Sweep) capacity(v *variant) int {
	ref := s.variants[0].Experts
	switch {
	case s.CacheExperts > 0:
		return min(s.CacheExperts, v.Kept)
	case s.Device.NonresidentGB(cost.Experts{Bytes: float64(v.Experts.Count) * ref.EachBytes()}) == 0:
		return v.Kept
	}
	return min(s.Device.Capacity(ref), v.Kept)
}
