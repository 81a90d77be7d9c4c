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
	// PredictedTrace is what the router would have chosen from the previous mixture's input. It is nil in the first.
	PredictedTrace [][]int32

	total Usage
}

// TraceBytes is the memory that one choice takes in both traces.
const TraceBytes = 8

// Usage is what some tokens ask of one layer. Each list has an entry for each expert.
type Usage struct {
	Counts []int64
	// Predicted counts the choices that the router would have made from the previous mixture's input too. It is
	// nil in the first mixture.
	Predicted []int64
	// SaliencySums adds, over an expert's tokens, its applied gate weight times the norm of its output.
	SaliencySums []float64
}

// Total is the usage of all sequences. It is summed in their order, so their groups do not change a bit of it.
func (r Routes) Total() Usage { return r.total }

func newUsage(experts int, predicted bool) Usage {
	usage := Usage{Counts: make([]int64, experts), SaliencySums: make([]float64, experts)}
	if predicted {
		usage.Predicted = make([]int64, experts)
	}
	return usage
}

// PlanSurvey plans for a job of one model and no searches. Its sequences' groups may come in any order.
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
		job.Reserved += TraceBytes * int64(choices) * int64(j.tokens(0, len(j.Sequences)))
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
	groups := slices.MaxFunc(j.Sequences, func(a, b Sequence) int { return a.Group - b.Group }).Group + 1
	for index, layer := range j.Models[0].Network.Layers {
		if router := layer.Router(); router != nil {
			routes[index] = Routes{Experts: router.Weights.Rows, TopK: router.TopK, total: newUsage(router.Weights.Rows, routed)}
			for range groups {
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
		usages := []Usage{routes.total, routes.Groups[v.sequences[index].Group]}
		for token := segment.Start; token < segment.Start+segment.Length; token++ {
			for slot, expert := range routing.Of(token) {
				// The conversion forbids a fused multiply-add, which only some processors would use.
				term := float64(float64(routing.Weights.Row(token)[slot]) * float64(norms.Row(token)[slot]))
				foreseen := routes.total.Predicted != nil && slices.Contains(predicted.Of(token), expert)
				for _, usage := range usages {
					usage.Counts[expert]++
					if usage.SaliencySums[expert] += term; foreseen {
						usage.Predicted[expert]++
					}
				}
			}
		}
		if v.job.traces {
			first, end := segment.Start*routes.TopK, (segment.Start+segment.Length)*routes.TopK
			routes.Trace = append(routes.Trace, slices.Clone(routing.Experts[first:end]))
			if routes.total.Predicted != nil {
				routes.PredictedTrace = append(routes.PredictedTrace, slices.Clone(p.predicted[first:end]))
			}
		}
	}
}
