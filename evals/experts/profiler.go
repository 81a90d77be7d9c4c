// Package experts turns a model's routes into its profile, and into figures of tiers, look-ahead and caches.
//
// Whatever rests on a ranking of the experts is cross-fitted: even-numbered sequences are counted under the odd ones'
// ranking, and the reverse. Only the profile's own tiers are ranked on all the text.
package experts

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/metrics/moe"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// profiler is what is known before the run. Its lists by layer have only the layers with experts.
type profiler struct {
	model   llm.Model
	text    *task.Work
	sketch  *expertsdoc.Sketch // of the text
	options expertsdoc.Options
	plan    moe.TierPlan

	layers     []layer
	sizes      [][]int64 // bytes, [layer][expert]
	otherBytes int64
	domains    []string // by Sequence.Group; one may be "", which is no domain
}

type layer struct{ number, experts, topK int }

// newProfiler also sets each sequence's Group.
func newProfiler(model llm.Model, text *task.Work, options expertsdoc.Options, percents [2]float64) *profiler {
	p := &profiler{model: model, text: text, options: options, plan: options.Plan(percents), otherBytes: model.Bytes}
	p.sketch = task.Sketch(text.Passages())
	for number, own := range model.Network.Layers {
		if own.Router() == nil {
			continue
		}
		weights, bytes := own.ExpertWeights()
		p.otherBytes -= sum(bytes)
		for expert := 0; expert < len(bytes) && options.Format != ""; expert++ {
			bytes[expert] = int64(math.Ceil(float64(weights[expert]) * options.BitsPerWeight / 8))
		}
		p.layers, p.sizes = append(p.layers, layer{number, len(bytes), own.Router().TopK}), append(p.sizes, bytes)
	}
	for index, domain := range text.Domains {
		if !slices.Contains(p.domains, domain) {
			p.domains = append(p.domains, domain)
		}
		text.Sequences[index].Group = slices.Index(p.domains, domain)
	}
	return p
}

func sum(values []int64) (total int64) {
	for _, value := range values {
		total += value
	}
	return total
}

func (p *profiler) crossFits() bool { return len(p.text.Sequences) > 1 }

// everyGroup stands for all the sequences, where a group is asked for.
const everyGroup = -1

// members returns the numbers of a group's sequences, and their number of tokens.
func (p *profiler) members(group int) (sequences []int, tokens int) {
	for index, sequence := range p.text.Sequences {
		if group == everyGroup || sequence.Group == group {
			sequences, tokens = append(sequences, index), tokens+len(sequence.Tokens)
		}
	}
	return sequences, tokens
}

// shape returns the number of experts in all layers and in the widest, and of one token's selections.
func (p *profiler) shape() (all, widest, selections int) {
	for _, layer := range p.layers {
		all, widest, selections = all+layer.experts, max(widest, layer.experts), selections+layer.topK
	}
	return all, widest, selections
}

// usage is the part of the routes that does not grow with the text, by layer.
type usage struct {
	total  []stream.Usage
	groups [][]stream.Usage // [group][layer]
}

func (p *profiler) usageOf(routes []stream.Routes) usage {
	u := usage{groups: make([][]stream.Usage, len(p.domains))}
	for _, layer := range p.layers {
		u.total = append(u.total, routes[layer.number].Whole)
		for group, own := range routes[layer.number].Groups {
			u.groups[group] = append(u.groups[group], own)
		}
	}
	return u
}

func tierCounts(assigned []uint8) (counts [3]int) {
	for _, tier := range assigned {
		counts[tier-moe.Hot]++
	}
	return counts
}

// cacheSizes returns the sizes on the curves, ascending, and the headline's, which is among them.
func (p *profiler) cacheSizes(assigned [][]uint8) (sizes []int, headline int) {
	const steps = 32
	_, widest, _ := p.shape()
	headline = min(p.options.CacheExperts, widest)
	if headline == 0 {
		counts := tierCounts(slices.Concat(assigned...))
		headline = (counts[0] + counts[1]) / len(p.layers)
	}
	sizes = []int{headline}
	for step := 1; step <= steps; step++ {
		sizes = append(sizes, (step*widest+steps-1)/steps)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes), headline
}

func (p *profiler) cacheBytes(size int) (bytes int64) {
	for _, layer := range p.sizes {
		bytes += sum(layer) * int64(min(size, len(layer))) / int64(len(layer))
	}
	return bytes
}
