package stream

import (
	"context"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// Profiler takes one model through a job's sequences, and notes what its routers do at every token, scored or not.
type Profiler struct{ plan *Plan }

// Routes is one layer's routing. A dense layer has the zero Routes.
type Routes struct {
	Experts int     `saved:"Experts"`
	TopK    int     `saved:"TopK"`
	Groups  []Usage `saved:"Groups"` // for each Sequence.Group
	// Trace, if asked for, is every token's choices, the strongest first: [sequence][token × TopK].
	Trace [][]int32 `saved:"Trace"`
	// PredictedTrace is what the router would have chosen from the previous mixture's input. It is nil in the first.
	PredictedTrace [][]int32 `saved:"PredictedTrace"`
	// Whole is the usage of all sequences. It is summed in their order, so their groups do not change a bit of it.
	Whole Usage `saved:"Whole"`
	// Own is each sequence's usage, until Sum takes it.
	Own []Usage `saved:"Own"`
}

// TraceBytes is the memory that one choice takes in both traces.
const TraceBytes = 8

// Usage is what some tokens ask of one layer. Each list has an entry for each expert.
type Usage struct {
	Counts []int64 `saved:"Counts"`
	// Predicted counts the choices that the router would have made from the previous mixture's input too. It is
	// nil in the first mixture.
	Predicted []int64 `saved:"Predicted"`
	// SaliencySums adds, over an expert's tokens, its applied gate weight times the norm of its output.
	SaliencySums []float64 `saved:"SaliencySums"`
}

// Add takes in the routes of other sequences, whose usage has not been summed. places gives their numbers here.
func (r *Routes) Add(part Routes, places []int) {
	r.Experts, r.TopK = part.Experts, part.TopK
	place(&r.Own, part.Own, places)
	place(&r.Trace, part.Trace, places)
	place(&r.PredictedTrace, part.PredictedTrace, places)
}

// Lists returns pointers to the slices that grow with the data, for a saving.Lister.
func (r *Routes) Lists() []any { return []any{&r.Trace, &r.PredictedTrace, &r.Own} }

// Sum adds the usage of each sequence that is not yet counted to the whole and to its group.
func (r *Routes) Sum(sequences []Sequence) {
	for index, own := range r.Own {
		for _, usage := range []*Usage{&r.Whole, at(&r.Groups, sequences[index].Group)} {
			addEach(&usage.Counts, own.Counts)
			addEach(&usage.Predicted, own.Predicted)
			addEach(&usage.SaliencySums, own.SaliencySums)
		}
	}
	r.Own = nil
}

func newUsage(experts int, predicted bool) Usage {
	usage := Usage{Counts: make([]int64, experts), SaliencySums: make([]float64, experts)}
	if predicted {
		usage.Predicted = make([]int64, experts)
	}
	return usage
}

// PlanProfile plans for a job of one model and no searches. Its sequences' groups may come in any order. omitted is as
// for PlanWith.
func (j *Job) PlanProfile(trace bool, omitted Size) (*Profiler, error) {
	job, experts := *j, 0
	job.compute, job.traces, job.RefCache = (*wave).profile, trace, nil
	if job.choices() == 0 {
		return nil, fmt.Errorf("%s is a dense model: it has no experts", j.Models[0].Name)
	}
	for _, layer := range j.Models[0].Network.Layers {
		experts += len(layer.Origins())
	}
	job.usageBytes = 3 * 8 * experts
	if trace {
		const forLists = 256 // the headers of a sequence's five lists in one layer, with their room to grow
		size := SizeOf(j.Sequences...)
		size.Add(omitted)
		forSequence := int64(job.usageBytes + forLists*len(j.Models[0].Network.Layers))
		// The collector gets a quarter more.
		job.Reserved += (TraceBytes*int64(job.choices())*size.Tokens + forSequence*size.Sequences) * 5 / 4
	}
	plan, err := job.PlanWith(omitted)
	if err != nil {
		return nil, err
	}
	return &Profiler{plan}, nil
}

// choices is the number of experts that the first model sends a token to, in all layers.
func (j *Job) choices() (choices int) {
	for _, layer := range j.Models[0].Network.Layers {
		if router := layer.Router(); router != nil {
			choices += router.TopK
		}
	}
	return choices
}

// Run returns the routes of each layer.
func (p *Profiler) Run(ctx context.Context) ([]Routes, error) {
	routes, err := p.Unsummed(ctx)
	for index := range routes {
		routes[index].Sum(p.plan.job.Sequences)
	}
	return routes, err
}

// Unsummed is Run without Routes.Sum, for a profile with traces of which other shards do a part.
func (p *Profiler) Unsummed(ctx context.Context) ([]Routes, error) {
	label := "calibration"
	if p.plan.job.traces {
		label = "profile"
	}
	whole, err := p.plan.newRunner(label).run(ctx, (*wave).newRoutes, (*wave).profile)
	return whole.Routes, err
}

func (w *wave) newRoutes() accumulator {
	routes, routed := make([]Routes, len(w.passes[0].Network.Layers)), false
	for index, layer := range w.passes[0].Network.Layers {
		if router := layer.Router(); router != nil {
			routes[index] = Routes{Experts: router.Weights.Rows, TopK: router.TopK}
			for range w.sequences {
				routes[index].Own = append(routes[index].Own, newUsage(router.Weights.Rows, routed))
			}
			routed = true
		}
	}
	return accumulator{Routes: routes}
}

// profile stops after the last layer: routing needs no head.
func (w *wave) profile() {
	p := w.passes[0]
	w.begin()
	w.eachLayer(func(layer int) {
		p.batch.Weighed = func(routing device.Routing, norms device.Tensor) {
			w.addUsage(&w.Routes[layer], routing, norms)
		}
		w.runLayer(layer)
		w.lookAhead(p, layer)
	})
}

func (w *wave) addUsage(routes *Routes, routing device.Routing, outputNorms device.Tensor) {
	p := w.passes[0]
	weights, norms := w.dev.Download(routing.Weights), w.dev.Download(outputNorms)
	predicted := device.Routing{Experts: p.predicted, Weights: routing.Weights}
	for index, segment := range p.batch.Segments {
		usage := routes.Own[index]
		for token := segment.Start; token < segment.Start+segment.Length; token++ {
			for slot, expert := range routing.Of(token) {
				choice := token*routes.TopK + slot
				usage.Counts[expert]++
				// The conversion forbids a fused multiply-add, which only some processors would use.
				usage.SaliencySums[expert] += float64(float64(weights[choice]) * float64(norms[choice]))
				if usage.Predicted != nil && slices.Contains(predicted.Of(token), expert) {
					usage.Predicted[expert]++
				}
			}
		}
		if w.job.traces {
			first, end := segment.Start*routes.TopK, (segment.Start+segment.Length)*routes.TopK
			routes.Trace = append(routes.Trace, slices.Clone(routing.Experts[first:end]))
			if usage.Predicted != nil {
				routes.PredictedTrace = append(routes.PredictedTrace, slices.Clone(p.predicted[first:end]))
			}
		}
	}
}
