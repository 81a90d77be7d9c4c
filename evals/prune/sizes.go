package prune

import (
	"cmp"
	"slices"

	"github.com/moeval/moeval/metrics/moe"
	prunedoc "github.com/moeval/moeval/results/prune"
)

// format names the format of the sizes, as a part of a key.
func (s *Sweep) format() string {
	if s.ExpertFormat != "" {
		return prunedoc.KeyPart(s.ExpertFormat)
	}
	var formats []string
	for _, layer := range s.Models.Models[0].Network.Layers {
		formats = append(formats, layer.ExpertFormats()...)
	}
	formats = slices.Compact(formats)
	if len(formats) != 1 {
		return "mixed"
	}
	return prunedoc.KeyPart(formats[0])
}

// expertBytes gives experts' sizes, from their numbers of weights and their stored bytes.
func (s *Sweep) expertBytes(weights, stored []int64) (sizes []float64) {
	for expert := range weights {
		if s.ExpertFormat == "" {
			sizes = append(sizes, float64(stored[expert]))
		} else {
			sizes = append(sizes, float64(weights[expert])*s.ExpertBits/8)
		}
	}
	return sizes
}

// size counts a variant's experts, and those that its caches hold. Where they differ in size, it is final only
// once they are chosen.
func (s *Sweep) size(v *variant) {
	v.Experts = moe.Experts{}
	held := 0.0
	for _, layer := range v.model.Network.Layers {
		sizes, bytes := s.expertBytes(layer.ExpertWeights()), 0.0
		if len(sizes) == 0 {
			continue
		}
		for _, size := range sizes {
			bytes += size
		}
		v.Kept, held = max(v.Kept, len(sizes)), held+bytes*min(1, float64(s.CacheExperts)/float64(len(sizes)))
		v.Experts.Layers++
		v.Experts.Count += len(sizes)
		v.Experts.Bytes += bytes
	}
	if s.CacheExperts > 0 {
		v.ResidentGB = new(held / moe.GB)
	}
	v.Capacity = s.capacity(v, v.Experts.EachBytes())
}

// capacity is of each layer's cache, for a variant whose experts have a mean size.
func (s *Sweep) capacity(v *variant, eachBytes float64) int {
	experts := v.Experts
	experts.Bytes = float64(experts.Count) * eachBytes
	switch {
	case s.CacheExperts > 0:
		return min(s.CacheExperts, v.Kept)
	case s.Device.NonresidentGB(experts) == 0:
		return v.Kept
	}
	return min(s.Device.Capacity(experts), v.Kept)
}

// steers reports whether a variant's cache may hold some of its experts but not all. Until they are chosen, their
// mean size is only known to lie between the ref's smallest and its largest.
func (s *Sweep) steers(v *variant) bool {
	sizes := []float64{v.Experts.EachBytes()}
	if v.model.Ranked {
		for _, layer := range s.Models.Models[0].Network.Layers {
			sizes = append(sizes, s.expertBytes(layer.ExpertWeights())...)
		}
	}
	return s.capacity(v, slices.Min(sizes)) > 0 && s.capacity(v, slices.Max(sizes)) < v.Kept
}

// describeCheckpoints notes, once the experts are chosen, what each variant keeps and how large it would be if saved.
func (s *Sweep) describeCheckpoints() {
	ref := s.variants[0].model
	s.variants[0].FileBytes = ref.WholeBytes
	for _, v := range s.variants[1:] {
		preview := s.Models.Preview(v.index)
		v.Selections, v.Checkpoint = s.Models.Selections(v.index), preview.Name
		v.FileBytes = cmp.Or(preview.Bytes, ref.WholeBytes-(ref.Bytes-v.model.Bytes))
		if preview.RefPruning != "" && v == s.variants[1] {
			s.work.Warnf("%s: it is itself pruned, to %s, so the figures leave out what that has cost",
				ref.Name, preview.RefPruning)
		}
	}
}
