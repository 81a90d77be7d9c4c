package experts

import (
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/metrics/saliency"
	"github.com/moeval/moeval/results/profile"
)

func (r *replay) profile(u usage) profile.Profile {
	p := profile.Profile{FormatVersion: profile.FormatVersion, Kind: profile.Kind, Model: r.model.Name, Fingerprint: r.model.Fingerprint, Data: r.text.Data}
	p.Sketch = r.sketch
	_, p.Tokens = r.members(everyGroup)
	for index, own := range u.total {
		layer := profile.Layer{
			Layer: r.layers[index].number, TopK: r.layers[index].topK, Counts: own.Counts, SaliencySums: own.SaliencySums, Saliency: scores(own),
		}
		for _, tier := range r.saved[index] {
			layer.Tiers = append(layer.Tiers, int(tier))
		}
		p.Layers = append(p.Layers, layer)
	}
	for group, name := range r.domains {
		if name == "" {
			continue
		}
		domain := profile.Domain{Name: name}
		_, domain.Tokens = r.members(group)
		for index, own := range u.groups[group] {
			domain.Layers = append(domain.Layers, profile.DomainLayer{Layer: r.layers[index].number, Counts: own.Counts, Saliency: scores(own)})
		}
		p.Domains = append(p.Domains, domain)
	}
	return p
}

func scores(u stream.Usage) map[string][]float64 {
	all := map[string][]float64{}
	for _, criterion := range saliency.Criteria {
		if criterion != saliency.Random {
			all[criterion] = saliency.Scores(criterion, u.Counts, u.SaliencySums)
		}
	}
	return all
}
