package experts

import (
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/metrics/moe"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

func (r *replay) profile(u usage) expertsdoc.Profile {
	p := expertsdoc.Profile{
		FormatVersion: expertsdoc.ProfileFormatVersion, Kind: expertsdoc.ProfileKind, Model: r.model.Name,
		Fingerprint: r.model.Fingerprint, Data: r.text.Data,
	}
	p.Sketch = r.sketch
	_, p.Tokens = r.members(everyGroup)
	for index, own := range u.total {
		layer := expertsdoc.ProfileLayer{
			Layer: r.layers[index].number, TopK: r.layers[index].topK, Counts: own.Counts,
			SaliencySums: own.SaliencySums, Saliency: scores(own),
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
		domain := expertsdoc.ProfileDomain{Name: name}
		_, domain.Tokens = r.members(group)
		for index, own := range u.groups[group] {
			domain.Layers = append(domain.Layers, expertsdoc.DomainLayer{
				Layer: r.layers[index].number, Counts: own.Counts, Saliency: scores(own),
			})
		}
		p.Domains = append(p.Domains, domain)
	}
	return p
}

func scores(u stream.Usage) map[string][]float64 {
	all := map[string][]float64{}
	for _, criterion := range moe.Criteria {
		if criterion != moe.ByRandom {
			all[criterion] = moe.Saliency(criterion, u.Counts, u.SaliencySums)
		}
	}
	return all
}
