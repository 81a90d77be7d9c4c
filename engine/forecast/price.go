package forecast

import (
	"context"
	"time"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/effort"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
)

// window is the work that one takes.
type window struct {
	*effort.Work
	tokens int
}

// count rehearses a job of one window.
func count(job *stream.Job) window {
	dev, work := effort.Count(job.Rehearsal())
	job.Rehearse(dev)
	return window{work, len(job.Sequences[0].Tokens)}
}

// cost is in seconds.
type cost struct{ perWindow, perWave float64 }

// The shapes that are timed: large enough to leave a core's own caches, as a real layer does.
const (
	sampleColumns       = 2048
	sampleTokens        = 768
	sampleRowsPerThread = 512
	mostSampleWindow    = 1024
)

// price times each kind of work on the device that a run would have.
func price(ctx context.Context, options stream.Options, counted window) (total cost, err error) {
	rehearsal := options.Rehearsal()
	counted.timeOn(rehearsal, options.Threads)
	var room device.Room
	room.Host, _ = rehearsal.Needs()
	room.Own, _ = rehearsal.OwnNeeds()
	dev, err := options.OpenDeviceWith(ctx, room)
	if err != nil {
		return total, err
	}
	defer dev.Close()
	total = counted.timeOn(dev, options.Threads)
	return total, dev.Err()
}

func (w window) timeOn(dev device.Device, threads int) (total cost) {
	for kind, product := range w.Products {
		perMultiplyAdd, perWeight := timeProducts(dev, kind, threads)
		total.perWindow += product.MultiplyAdds * perMultiplyAdd
		total.perWave += product.Weights * perWeight
	}
	for shape, layers := range w.Attention {
		total.perWindow += float64(layers) * timeAttention(dev, shape, w.tokens, threads)
	}
	total.perWindow += w.Values * timeValues(dev)
	return total
}

// seconds is the mean time of an operation over a twentieth of a second. Its first run, which also has the system
// hand out memory, does not count.
func seconds(dev device.Device, operation func()) float64 {
	operation()
	start, runs := time.Now(), 0
	for runs == 0 || (time.Since(start) < 50*time.Millisecond && !dev.Idle()) {
		operation()
		runs++
	}
	return time.Since(start).Seconds() / float64(runs)
}

func zeros(dev device.Device, rows, width int) device.Tensor {
	values := dev.Tensor(rows, width)
	dev.Zero(values)
	return values
}

// timeProducts returns the seconds for a multiply-add, and for unpacking a weight.
func timeProducts(dev device.Device, kind effort.WeightKind, threads int) (perMultiplyAdd, perWeight float64) {
	defer dev.Release(dev.Mark())
	rows := sampleRowsPerThread * threads
	matrix := &device.Matrix{Rows: rows, Columns: sampleColumns, Kind: tiles.KindOf(kind.Format)}
	matrix.Source = blankWeights{kind.Format}
	if kind.Float32 {
		matrix.Role = device.RouterWeights
	}
	input, output := zeros(dev, sampleTokens, sampleColumns), dev.Tensor(sampleTokens, rows)
	project := func(tokens int) float64 {
		target := device.Linear{Weights: matrix}.Into(output.Slice(0, tokens))
		return seconds(dev, func() { dev.Project(input.Slice(0, tokens), target) }) / float64(rows*sampleColumns)
	}
	perWeight = project(1)
	return max(project(sampleTokens)-perWeight, 0) / (sampleTokens - 1), perWeight
}

// blankWeights is rows of zeros in a format. They take as long to unpack and multiply as any others.
type blankWeights struct{ format *formats.Format }

func (b blankWeights) Load(stage *device.Stage, _, rows int, integer bool) error {
	stored := stage.Bytes(b.format.Bytes(sampleColumns))
	for row := range rows {
		clear(stored)
		if integer {
			b.format.Unpack(stage.Band.Integers(row), stored)
		} else {
			b.format.Decode(stage.Band.Floats(row), stored)
		}
	}
	return nil
}

func (blankWeights) Prefetch() {}

// timeAttention returns the seconds for one layer on one window.
func timeAttention(dev device.Device, shape device.Causal, window, threads int) float64 {
	defer dev.Release(dev.Mark())
	const threadsPerSegment = 16
	length, segments := min(window, mostSampleWindow), device.Pieces(threads, threadsPerSegment)
	var batch device.Batch
	for index := range segments {
		batch.Segments = append(batch.Segments, device.Segment{Start: index * length, Length: length})
	}
	rows := segments * length
	attention := device.Attention{
		Causal: &shape, Queries: zeros(dev, rows, shape.Heads*shape.KeySize),
		Keys:   device.History{Tensor: zeros(dev, rows, shape.KeyValueHeads*shape.KeySize)},
		Values: device.History{Tensor: zeros(dev, rows, shape.KeyValueHeads*shape.ValueSize)},
	}
	output := dev.Tensor(rows, shape.Heads*shape.ValueSize)
	sample := seconds(dev, func() { dev.Attend(output, &batch, attention) })
	return sample / float64(segments) * pairs(window, shape) / pairs(length, shape)
}

// pairs is the number of keys that the queries of a sequence see between them.
func pairs(length int, shape device.Causal) float64 {
	return effort.Pairs(device.Segment{Length: length}, shape)
}

// timeValues returns the seconds for which a row-wise operation works on one value.
func timeValues(dev device.Device) float64 {
	defer dev.Release(dev.Mark())
	const rows = 4096
	sums, values := zeros(dev, rows, sampleColumns), zeros(dev, rows, sampleColumns)
	return seconds(dev, func() { dev.AddScaled(sums, values, 1) }) / (rows * sampleColumns)
}
