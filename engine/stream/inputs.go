package stream

import (
	"context"
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// InputSummer takes one model through a job's sequences, and sums the squares of its matrices' inputs at every token,
// scored or not. An importance matrix is made of those.
type InputSummer struct {
	plan   *Plan
	wanted [][]Input // for each layer
	// absorbs is as in blocks.Batch.
	absorbs bool
}

// Input is a matrix of a layer whose inputs are wanted.
type Input struct {
	Matrix *device.Matrix
	// Size is the number of sums: its columns, or for a matrix of latent attention that is wanted head by head, those
	// of all heads.
	Size   int
	ByHead bool
}

// inputSums has the sums of one layer's Inputs end to end, and the number of tokens of each.
type inputSums struct {
	Sums   []float32 `saved:"Sums"`
	Tokens []int64   `saved:"Tokens"`
}

// PlanInputs plans for a job of one model and no searches. wanted has a list for each layer, and omitted is as for
// PlanWith.
func (j *Job) PlanInputs(wanted [][]Input, omitted Size) (s *InputSummer, err error) {
	s = &InputSummer{wanted: wanted}
	job := *j
	job.compute, job.RefCache = s.compute, nil
	for _, input := range slices.Concat(wanted...) {
		s.absorbs = s.absorbs || input.ByHead
		// The finished waves' sums are kept beside the running ones, so that they can be saved.
		const copies, forEntry = 2, 128
		job.Reserved += copies*4*int64(input.Size) + forEntry
	}
	s.plan, err = job.PlanWith(omitted)
	return s, err
}

// Effort is as for a Plan.
func (s *InputSummer) Effort() float64 { return s.plan.Effort() }

// Run returns the sums of each wanted matrix.
func (s *InputSummer) Run(ctx context.Context) (map[*device.Matrix]*device.Squares, error) {
	start := func(*wave) accumulator { return accumulator{} }
	whole, err := s.plan.newRunner("imatrix").run(ctx, start, s.compute)
	if err != nil {
		return nil, err
	}
	return s.byMatrix(whole.Inputs), nil
}

// compute stops after the last layer, since nothing is wanted of the head.
func (s *InputSummer) compute(w *wave) {
	if w.runner != nil {
		w.inputs = s.continuing(w.runner.done.Accumulator.Inputs)
	}
	w.dev.SumInputs(s.byMatrix(w.inputs))
	w.passes[0].batch.Absorbs = s.absorbs
	w.begin()
	w.eachLayer(w.runLayer)
}

// continuing returns a copy of the earlier waves' sums, or zeros if there were none.
func (s *InputSummer) continuing(earlier []inputSums) []inputSums {
	layers := make([]inputSums, len(s.wanted))
	for index, inputs := range s.wanted {
		size := 0
		for _, input := range inputs {
			size += input.Size
		}
		layers[index] = inputSums{make([]float32, size), make([]int64, len(inputs))}
		if earlier != nil {
			copy(layers[index].Sums, earlier[index].Sums)
			copy(layers[index].Tokens, earlier[index].Tokens)
		}
	}
	return layers
}

func (s *InputSummer) byMatrix(layers []inputSums) map[*device.Matrix]*device.Squares {
	squares := map[*device.Matrix]*device.Squares{}
	for index, layer := range layers {
		for number, input := range s.wanted[index] {
			squares[input.Matrix] = &device.Squares{Sums: layer.Sums[:input.Size], Tokens: &layer.Tokens[number]}
			layer.Sums = layer.Sums[input.Size:]
		}
	}
	return squares
}
