//go:build gpu

package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/kernels/formats"
)

// kernel is an operation at the job's sizes. Its time includes that of bringing any weights to the device.
type kernel struct {
	name, unit  string
	work        float64 // of one call: operations or bytes
	sixteenBits bool
	// prepare takes tensors, and returns the call.
	prepare func(dev device.Device) (call func())
}

const flops, bytesPerSecond = "GFLOP/s", "GB/s"

func timeKernels(ctx context.Context, card device.Backend, s sizes) error {
	fmt.Printf("\n%-36s %10s %10s\n", "Kernel", "GPU", "CPU")
	for _, family := range []func() []kernel{s.transfers, s.decoders, s.products, s.rowKernels, s.mixers} {
		for _, k := range family() {
			var rates [2]float64
			for index, backend := range []device.Backend{card, cpu.Backend{}} {
				seconds, err := k.time(ctx, backend, s.leastTimed)
				if err != nil {
					return fmt.Errorf("%s: %w", k.name, err)
				}
				rates[index] = k.work / seconds / 1e9
			}
			fmt.Printf("%-36s %10.2f %10.2f  %s\n", k.name, rates[0], rates[1], k.unit)
		}
	}
	return nil
}

// time returns the seconds of one call, among enough to take some time.
func (k kernel) time(ctx context.Context, backend device.Backend, least time.Duration) (float64, error) {
	settings := device.Settings{Threads: machine.Cores(), Exact: true, SixteenBits: k.sixteenBits}
	repeat := func(dev device.Device, call func(), count int) time.Duration {
		start := time.Now()
		for range count {
			mark := dev.Mark()
			call()
			dev.Release(mark)
		}
		dev.Finish()
		return time.Since(start)
	}
	rehearsal := backend.Rehearsal(settings)
	repeat(rehearsal, k.prepare(rehearsal), 1)
	var room device.Room
	room.Host, _ = rehearsal.Needs()
	room.Own, _ = rehearsal.OwnNeeds()
	dev, err := backend.Open(ctx, settings, room)
	if err != nil {
		return 0, err
	}
	defer dev.Close()
	call := k.prepare(dev)
	repeat(dev, call, 1) // to warm up
	for count := 1; ; count *= 2 {
		if took := repeat(dev, call, count); took >= least/2 || dev.Err() != nil {
			return took.Seconds() / float64(count), dev.Err()
		}
	}
}

func noise(dev device.Device, rows, width int) device.Tensor {
	t := dev.Tensor(rows, width)
	if dev.Idle() {
		return t
	}
	random, values := rand.New(rand.NewPCG(uint64(rows), uint64(width))), make([]float32, rows*width)
	for index := range values {
		values[index] = 2*random.Float32() - 1
	}
	dev.Upload(t, values)
	return t
}

func matrix(formatName string, rows, columns int) *device.Matrix {
	format, _ := formats.ByName(formatName)
	count := device.Pieces(rows*columns, runWeights) * runWeights
	data := drawWeights(format, count, 1/math.Sqrt(float64(columns)), 0)[:format.Bytes(rows*columns)]
	return &device.Matrix{
		Name: formatName, Rows: rows, Columns: columns, Format: formatName, Bytes: int64(len(data)),
		Source: &memorySource{format, data, format.Bytes(columns)},
	}
}

var _ device.StoredSource = (*memorySource)(nil)

// memorySource has no integer form, so the CPU multiplies it as it does float weights.
type memorySource struct {
	format   *formats.Format
	data     []byte
	rowBytes int
}

func (m *memorySource) Load(stage *device.Stage, firstRow, rows int, _ bool) error {
	for row := range rows {
		m.format.Decode(stage.Band.Floats(row), m.data[(firstRow+row)*m.rowBytes:][:m.rowBytes])
	}
	return nil
}

func (m *memorySource) Encoding() device.Encoding {
	return device.Encoding{Format: m.format, RowBytes: m.rowBytes}
}

func (m *memorySource) ReadRows(_ *device.Stage, target []byte, firstRow, _ int) error {
	copy(target, m.data[firstRow*m.rowBytes:])
	return nil
}

func (*memorySource) Prefetch() {}

// stateBytes is the size of the tokens' hidden states.
func (s sizes) stateBytes() float64 { return float64(4 * s.tokens() * s.hidden) }

func (s sizes) batch() *device.Batch {
	batch := &device.Batch{Tokens: make([]int32, s.tokens())}
	for token := range s.tokens() {
		batch.Positions = append(batch.Positions, int32(token%s.window))
		if token%s.window == 0 {
			batch.Segments = append(batch.Segments, device.Segment{Start: token, Length: s.window, Reach: s.window})
		}
	}
	return batch
}

// transfers have nothing to cross on the CPU, where they are copies in memory.
func (s sizes) transfers() []kernel {
	values := make([]float32, s.tokens()*s.hidden)
	transfer := func(name string, move func(device.Device, device.Tensor)) kernel {
		return kernel{name, bytesPerSecond, s.stateBytes(), false, func(dev device.Device) func() {
			state := noise(dev, s.tokens(), s.hidden)
			return func() { move(dev, state) }
		}}
	}
	return []kernel{
		transfer("Transfer to the device", func(dev device.Device, t device.Tensor) { dev.Upload(t, values) }),
		transfer("Transfer from the device", func(dev device.Device, t device.Tensor) {
			copy(values, dev.Download(t))
		}),
	}
}

// decoders count stored bytes.
func (s sizes) decoders() (all []kernel) {
	for _, name := range []string{
		"F32", "F16", "BF16", "Q8_0", "Q5_0", "Q4_0", "Q6_K", "Q5_K", "Q4_K", "Q3_K", "Q2_K", "IQ4_XS", "IQ4_NL",
		"MXFP4",
	} {
		weights := matrix(name, s.tokens(), s.hidden)
		prepare := func(dev device.Device) func() { return func() { weights.Decode(dev) } }
		all = append(all, kernel{"Send and decode " + name, bytesPerSecond, float64(weights.Bytes), false, prepare})
	}
	return all
}

func (s sizes) products() (all []kernel) {
	tokens, perWeight := s.tokens(), 2*float64(s.tokens())
	square := device.Linear{Weights: matrix("Q8_0", s.hidden, s.hidden)}
	project := func(dev device.Device) func() {
		input := noise(dev, tokens, s.hidden)
		return func() { square.Apply(dev, input) }
	}
	output, rows := matrix("Q8_0", s.vocabulary, s.hidden), make([]int32, tokens)
	for row := range rows {
		rows[row] = int32(row)
	}
	compareHeads := func(dev device.Device) func() {
		ref := device.Head{Weights: output, Scale: 1, Hidden: noise(dev, tokens, s.hidden), Vocabulary: s.vocabulary}
		coder := ref
		coder.Scale, coder.Weights = 0.9, new(*output)
		return func() { dev.CompareHeads(ref, []device.Head{coder}, rows, make([]int32, tokens), nil) }
	}
	addExperts := s.mixture()
	for bits, name := range []string{", float32", ", 16 bits"} {
		add := func(operation string, weights int, prepare func(device.Device) func()) {
			all = append(all, kernel{operation + name, flops, perWeight * float64(weights), bits == 1, prepare})
		}
		add("Product", s.hidden*s.hidden, project)
		add("Routing and experts", 3*s.topK*s.expertWidth*s.hidden, addExperts)
		add("Two heads, reduced", 2*s.vocabulary*s.hidden, compareHeads)
	}
	return all
}

func (s sizes) mixture() func(device.Device) func() {
	router := &device.Router{TopK: s.topK, Renormalise: true, Scale: 1}
	router.Weights = matrix("F32", s.experts, s.hidden)
	up, down := matrix("Q4_K", s.expertWidth, s.hidden), matrix("Q4_K", s.hidden, s.expertWidth)
	var experts device.Experts
	for index := range s.experts {
		var network device.Gated
		network.Gate.Weights, network.Up.Weights, network.Down.Weights = new(*up), new(*up), new(*down)
		experts.Networks, experts.Order = append(experts.Networks, network), append(experts.Order, index)
	}
	return func(dev device.Device) func() {
		tokens, batch := s.tokens(), s.batch()
		sums, input, logits := noise(dev, tokens, s.hidden), noise(dev, tokens, s.hidden), noise(dev, tokens, s.experts)
		scores := dev.Tensor(tokens, s.experts)
		experts.Routing = device.Routing{Experts: dev.Indices(tokens * s.topK), Weights: dev.Tensor(tokens, s.topK)}
		return func() {
			dev.Copy(device.Transfer{Target: scores, Source: logits})
			dev.Route(experts.Routing, scores, router, batch, nil)
			dev.AddExperts(sums, input, experts)
		}
	}
}

// rowKernels count the bytes that they read and write.
func (s sizes) rowKernels() []kernel {
	row := func(name string, passes float64, call func(dev device.Device, a, b device.Tensor)) kernel {
		return kernel{name, bytesPerSecond, passes * s.stateBytes(), false, func(dev device.Device) func() {
			a, b := noise(dev, s.tokens(), s.hidden), noise(dev, s.tokens(), s.hidden)
			return func() { call(dev, a, b) }
		}}
	}
	norm, batch := device.Norm{Weights: matrix("F32", 1, s.hidden), Epsilon: 1e-6}, s.batch()
	rope := &device.Rope{Magnitude: 1}
	for pair := range s.headSize / 2 {
		rope.Frequencies = append(rope.Frequencies, math.Pow(1e6, -2*float64(pair)/float64(s.headSize)))
	}
	return []kernel{
		row("Sum", 3, func(dev device.Device, a, b device.Tensor) { dev.AddScaled(a, b, 0.5) }),
		row("Norm", 2, func(dev device.Device, a, b device.Tensor) { dev.Normalise(a, b, norm) }),
		row("Rotary", 2, func(dev device.Device, a, _ device.Tensor) {
			dev.PrepareHeads(batch, rope, device.Heads{Values: a, Size: s.headSize})
		}),
		row("Cosines", 2, func(dev device.Device, a, b device.Tensor) { dev.CompareRows(a, b, false) }),
	}
}

// mixers take half of the model's heads, so that no tensor outgrows the least binding that Vulkan promises.
func (s sizes) mixers() []kernel {
	tokens, batch, heads := s.tokens(), s.batch(), s.heads/2
	width := heads * s.headSize
	attend := func(dev device.Device) func() {
		attention := device.Attention{Queries: noise(dev, tokens, width), Causal: &device.Causal{
			Heads: heads, KeyValueHeads: s.keyValueHeads, KeySize: s.headSize, ValueSize: s.headSize, Scale: 0.1,
		}}
		attention.Keys.Tensor = noise(dev, tokens, s.keyValueHeads*s.headSize)
		attention.Values.Tensor = noise(dev, tokens, s.keyValueHeads*s.headSize)
		output := dev.Tensor(tokens, width)
		return func() { dev.Attend(output, batch, attention) }
	}
	rule := device.DeltaRule{
		KeySize: s.headSize, ValueSize: s.headSize, DecayBias: matrix("F32", 1, heads),
		DecayRate: matrix("F32", 1, heads), Norm: device.Norm{Weights: matrix("F32", 1, s.headSize), Epsilon: 1e-6},
		Before: make([]device.Tensor, s.windows), After: make([]device.Tensor, s.windows),
	}
	for head := range heads {
		rule.KeyHeadOf = append(rule.KeyHeadOf, head)
	}
	convolution := device.Convolution{Taps: matrix("F32", width, 4), Dilation: 1}
	recur := func(dev device.Device) func() {
		for _, part := range []*device.Convolved{&rule.Queries, &rule.Keys, &rule.Values} {
			part.Convolution, part.Input.Tensor = convolution, noise(dev, tokens, width)
			part.Input.Earlier = make([]device.Tensor, s.windows)
		}
		rule.Betas, rule.Decays = noise(dev, tokens, heads), noise(dev, tokens, heads)
		rule.Gates = noise(dev, tokens, width)
		return func() { dev.Recur(batch, rule) }
	}
	// A query meets half a window of keys and of values. A token reads its state twice, and updates it.
	return []kernel{
		{"Attention", flops, 2 * float64(tokens*width*s.window), false, attend},
		{"Delta rule", flops, 6 * float64(tokens*width*s.headSize), false, recur},
	}
}
