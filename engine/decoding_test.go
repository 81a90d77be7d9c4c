package engine_test

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
)

func openNetwork(t *testing.T, path string) *blocks.Network {
	t.Helper()
	models, err := engine.Open(t.Context(), path, nil, llm.Options{})
	evalstest.Must(t, err)
	t.Cleanup(func() { evalstest.Must(t, models.Close()) })
	return models.Models[0].Network
}

func openDevice(t *testing.T, exact bool) device.Device {
	t.Helper()
	settings := device.Settings{Threads: 1, Exact: exact}
	w, err := cpu.Backend{}.Open(t.Context(), settings, device.Room{Host: 64 << 20})
	evalstest.Must(t, err)
	t.Cleanup(w.Close)
	return w
}

// forward returns the logits after each token of a batch.
func forward(t *testing.T, w device.Device, network *blocks.Network, batch *blocks.Batch) [][]float32 {
	t.Helper()
	logits, err := tryForward(w, network, batch)
	evalstest.Must(t, err)
	return logits
}

func tryForward(w device.Device, network *blocks.Network, batch *blocks.Batch) ([][]float32, error) {
	defer w.Release(w.Mark())
	count := len(batch.Tokens)
	state, input := network.NewState(w, batch), w.Tensor(count, network.Hidden)
	network.Embed(w, batch, state)
	for index := range network.Layers {
		mark := w.Mark()
		network.Layers[index].Mix(w, batch, state, input)
		network.Layers[index].Feed(w, batch, state, input)
		w.Release(mark)
	}
	network.Final.Read(w, batch, state, input)
	head := network.OutputHead(input, network.Head.Rows)
	w.Summarise(head, []int32{0}, 1, [][]int32{nil}, nil) // as scoring does, for its memory
	output := head.Logits(w)
	logits := slices.Collect(slices.Chunk(slices.Clone(w.Download(output)), output.Width))
	return logits, w.Err()
}

// randomTokens has a 2 here and there, which ends a text for Qwen4-Exp's n-grams.
func randomTokens(seed uint64, count int) []int32 {
	random, tokens := rand.New(rand.NewPCG(seed, 0)), make([]int32, count)
	for index := range tokens {
		tokens[index] = random.Int32N(512)
		if index%19 == 7 {
			tokens[index] = 2
		}
	}
	return tokens
}

func decodesFromSavedState(t *testing.T, pair string) {
	checkDecoding(t, filepath.Join(pair, "ref"))
}

// checkDecoding takes two sequences apart into steps. They are longer than every tiny model's window and
// indexer budget, and they fork from one state.
func checkDecoding(t *testing.T, path string) {
	const length, fork, tolerance = 48, 38, 1e-4
	network, w := openNetwork(t, path), openDevice(t, true)
	sequences := [2][]int32{randomTokens(1, length)}
	sequences[1] = slices.Concat(sequences[0][:fork], randomTokens(2, length-fork))
	var want [2][][]float32
	for index, tokens := range sequences {
		var batch blocks.Batch
		batch.Add(tokens, nil, false)
		want[index] = forward(t, w, network, &batch)
	}

	// A piece is some tokens of a sequence. step runs pieces as one batch, and returns the states after them.
	type piece struct {
		sequence, tokens int
		past             *blocks.State
	}
	step := func(pieces ...piece) (next []*blocks.State) {
		var batch blocks.Batch
		var expected [][]float32
		for _, p := range pieces {
			next = append(next, batch.Add(sequences[p.sequence][p.past.Length():][:p.tokens], p.past, true))
			expected = append(expected, want[p.sequence][p.past.Length():][:p.tokens]...)
		}
		for row, logits := range forward(t, w, network, &batch) {
			for id, logit := range expected[row] {
				if !(math.Abs(float64(logits[id]-logit)) <= tolerance) {
					t.Fatalf("row %d, at position %d: logit %d is %v, and %v in one pass",
						row, batch.Positions[row], id, logits[id], logit)
				}
			}
		}
		return next
	}
	prefilled := step(piece{0, 5, nil})[0]
	trunk := prefilled
	for trunk.Length() < fork {
		trunk = step(piece{0, 1, trunk})[0]
	}
	for branches := []*blocks.State{trunk, trunk}; branches[0].Length() < length; {
		branches = step(piece{0, 1, branches[0]}, piece{1, 1, branches[1]})
	}
	// Old states are still good, for many tokens at once, and beside a start that is shorter than a convolution.
	step(piece{1, 2, step(piece{1, length - 5, prefilled}, piece{0, 1, nil}, piece{0, 3, trunk})[1]})
}

// Phi turns all of a sequence by other frequencies once it is longer than 112 tokens, its earlier keys too.
func TestGenerationPassesFromShortToLongRotary(t *testing.T) {
	const promptLength, generated = 106, 24
	models, err := engine.Open(t.Context(), modeltest.Oracle(t, "phi3", "ref"), nil, llm.Options{})
	evalstest.Must(t, err)
	t.Cleanup(func() { evalstest.Must(t, models.Close()) })
	model, tokens := models.Models[0], randomTokens(4, promptLength)
	keep := func(_ int, response llm.Response) error {
		tokens = append(tokens, response.Tokens...)
		return nil
	}
	generator := generate.New(model, models.Tokenizer, stream.Options{Threads: 1, Memory: 1 << 30})
	requests := []llm.Request{{Tokens: slices.Clone(tokens), MaxTokens: generated}}
	evalstest.Must(t, generator.Generate(t.Context(), requests, nil, keep))
	if len(tokens) != promptLength+generated {
		t.Fatalf("the response ends at %d tokens", len(tokens))
	}
	dev := openDevice(t, true)
	for length := promptLength; length < len(tokens); length++ {
		var batch blocks.Batch
		batch.Add(tokens[:length], nil, false)
		logits := forward(t, dev, model.Network, &batch)[length-1]
		if best := slices.Index(logits, slices.Max(logits)); best != int(tokens[length]) {
			t.Errorf("token %d is %d, and %d by one pass", length, tokens[length], best)
		}
	}
}

// capacity returns the bytes of all the slices within a value.
func capacity(value reflect.Value) (bytes int) {
	switch value.Kind() {
	case reflect.Slice:
		bytes = value.Cap() * int(value.Type().Elem().Size())
	case reflect.Array:
		for index := range value.Len() {
			bytes += capacity(value.Index(index))
		}
	case reflect.Struct:
		for index := range value.NumField() {
			bytes += capacity(value.Field(index))
		}
	}
	return bytes
}

func fitsItsRehearsal(t *testing.T, pair string) {
	checkRehearsal(t, filepath.Join(pair, "ref"), true)
	checkRehearsal(t, filepath.Join(pair, "coder"), false)
}

// checkRehearsal runs two prompts and then a step from each, as a rehearsal and in earnest.
func checkRehearsal(t *testing.T, path string, exact bool) {
	network, w := openNetwork(t, path), openDevice(t, exact)
	rehearsal := cpu.Backend{}.Rehearsal(device.Settings{Threads: 1, Exact: exact})
	for _, dev := range []device.Device{rehearsal, w} {
		var prompts, step blocks.Batch
		for _, length := range []int{150, 9} {
			step.Add([]int32{7}, prompts.Add(randomTokens(3, length), nil, true), true)
		}
		forward(t, dev, network, &prompts)
		forward(t, dev, network, &step)
	}
	planned, plannedForWorker := rehearsal.Needs()
	if taken, _ := w.Needs(); taken > planned || planned > taken*11/10 {
		t.Errorf("%s: activations took %d bytes, and %d were planned", path, taken, planned)
	}
	worker := reflect.ValueOf(w).Elem().FieldByName("workers").Index(0).Elem()
	if taken := capacity(worker); taken == 0 || taken > plannedForWorker {
		t.Errorf("%s: the worker took %d bytes, and %d were planned", path, taken, plannedForWorker)
	}
}

func TestDecodingOfVariants(t *testing.T) {
	variants := readVariants(t)
	for _, name := range []string{"mistral_window", "smollm3", "deepseek_full_rank_queries"} {
		t.Run(name, func(t *testing.T) { checkDecoding(t, variants[name].model(t, "ref").Write()) })
	}
}

// tally is a source that counts what is asked of it.
type tally struct {
	device.Source
	rows, prefetches int
}

func (c *tally) Load(stage *device.Stage, firstRow, rows int, integer bool) error {
	c.rows += rows
	return c.Source.Load(stage, firstRow, rows, integer)
}

func (c *tally) Prefetch() { c.prefetches++ }

func TestNGramTableIsReadByRow(t *testing.T) {
	const tokens, heads = 20, 4
	gguf := convertQwen(t, "qwen4_exp_text", false).Write()
	for _, path := range []string{modeltest.Oracle(t, "qwen4_exp_text", "ref"), gguf} {
		network := openNetwork(t, path)
		table := network.Layers[1].MixerResidual.(*blocks.NGrams).Table
		counted := &tally{Source: table.Source}
		table.Source = counted
		job := stream.Job{
			Models:    []stream.Model{{Network: network, Shared: 512}, {Network: openNetwork(t, path), Shared: 512}},
			Sequences: []stream.Sequence{{Tokens: randomTokens(1, tokens), Scored: []int32{1}}},
			Options: stream.Options{
				Threads: 1, Memory: 1 << 30,
			},
		}
		plan, err := job.Plan()
		evalstest.Must(t, err)
		_, err = plan.Run(t.Context())
		evalstest.Must(t, err)
		if counted.rows != tokens*heads || counted.prefetches != 0 {
			t.Errorf("%d of %d rows were read, and the table was prefetched %d times",
				counted.rows, table.Rows, counted.prefetches)
		}
		// A token uses 3 of 8 experts, each of three matrices, in 4 layers, and one row of the table for each head.
		d := inspect(t, path)
		if idle := int64(4*5*3*32*hidden + (table.Rows-heads)*table.Columns); d.Weights-d.ActiveWeights != idle {
			t.Errorf("%d of %d weights are active, want all but %d", d.ActiveWeights, d.Weights, idle)
		}
	}
}
