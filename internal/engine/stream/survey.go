package stream

import (
	"context"
	"fmt"
	"slices"

	"github.com/moeval/moeval/internal/engine/blocks"
	"github.com/moeval/moeval/internal/engine/compute"
)

// Survey takes one model through a job's sequences, and notes what its routers do at every token, scored or not.
type Survey struct{ plan *Plan }

// Routes is one layer's routing. A dense layer has the zero Routes.
type Routes struct {
	Experts, TopK int
	Groups        []Usage // for each Sequence.Group
	// Trace, if asked for, is every token's choices, the strongest first: [sequence][token × TopK].
	Trace [][]int32
}

// Usage is what some tokens ask of one layer. Each list has an entry for each expert.
type Usage struct {
	Counts []int64
	// Predicted counts the choices that the router would have made from the previous mixture's input too. It is
	// nil in the first mixture.
	Predicted []int64
	// SaliencySums adds, over an expert's tokens, its applied gate weight times the norm of its output.
	SaliencySums []float64
}

// Total adds the groups' usage.
func (r Routes) Total() Usage {
	total := newUsage(r.Experts, len(r.Groups) > 0 && r.Groups[0].Predicted != nil)
	for _, group := range r.Groups {
		for expert := range r.Experts {
			total.Counts[expert] += group.Counts[expert]
			total.SaliencySums[expert] += group.SaliencySums[expert]
			if total.Predicted != nil {
				total.Predicted[expert] += group.Predicted[expert]
			}
		}
	}
	return total
}

func newUsage(experts int, predicted bool) Usage {
	usage := Usage{Counts: make([]int64, experts), SaliencySums: make([]float64, experts)}
	if predicted {
		usage.Predicted = make([]int64, experts)
	}
	return usage
}

// PlanSurvey plans for a job of one model and no searches.
func (j *Job) PlanSurvey(trace bool) (*Survey, error) {
	job, choices := *j, 0
	job.surveys, job.traces = true, trace
	for _, layer := range j.Models[0].Network.Layers {
		if router := layer.Router(); router != nil {
			choices += router.TopK
		}
	}
	if choices == 0 {
		return nil, fmt.Errorf("%s is a dense model: it has no experts", j.Models[0].Name)
	}
	if trace {
		job.Reserved += 4 * int64(choices) * int64(j.tokens(0, len(j.Sequences)))
	}
	plan, err := job.Plan()
	if err != nil {
		return nil, err
	}
	return &Survey{plan}, nil
}

// Run returns the routes of each layer.
func (s *Survey) Run(ctx context.Context) ([]Routes, error) {
	j := s.plan.job
	routes, routed := make([]Routes, len(j.Models[0].Network.Layers)), false
	for index, layer := range j.Models[0].Network.Layers {
		if router := layer.Router(); router != nil {
			routes[index] = Routes{Experts: router.Weights.Rows, TopK: router.TopK}
			for range j.Sequences[len(j.Sequences)-1].Group + 1 {
				routes[index].Groups = append(routes[index].Groups, newUsage(router.Weights.Rows, routed))
			}
			routed = true
		}
	}
	return routes, s.plan.eachWave(ctx, nil, func(v *wave) { v.survey(routes) })
}

// survey stops after the last layer: routing needs no head. routes is nil in a rehearsal.
func (v *wave) survey(routes []Routes) {
	p := v.passes[0]
	v.prefetch(0)
	p.Network.Embed(v.w, &p.batch, p.state)
	v.checkEmbedding(p)
	depth := len(p.Network.Layers)
	for layer := 0; layer < depth && v.w.Err() == nil; layer++ {
		v.report(float64(layer)/float64(depth), fmt.Sprintf("layer %d/%d", layer+1, depth))
		p.batch.Weighed = func(routing blocks.Routing, norms compute.Tensor) { v.note(&routes[layer], routing, norms) }
		v.runLayer(layer)
		v.lookAhead(p, layer)
	}
}

func (v *wave) note(routes *Routes, routing blocks.Routing, norms compute.Tensor) {
	p := v.passes[0]
	predicted := blocks.Routing{Experts: p.predicted, Weights: routing.Weights}
	for index, segment := range p.batch.Segments {
		usage := routes.Groups[v.sequences[index].Group]
		for token := segment.Start; token < segment.Start+segment.Length; token++ {
			for slot, expert := range routing.Of(token) {
				usage.Counts[expert]++
				// The conversion forbids a fused multiply-add, which only some processors would use.
				usage.SaliencySums[expert] += float64(float64(routing.Weights.Row(token)[slot]) * float64(norms.Row(token)[slot]))
				if usage.Predicted != nil && slices.Contains(predicted.Of(token), expert) {
					usage.Predicted[expert]++
				}
			}
		}
		if v.job.traces {
			routes.Trace = append(routes.Trace, slices.Clone(routing.Experts[segment.Start*routes.TopK:][:segment.Length*routes.TopK]))
		}
	}
}
