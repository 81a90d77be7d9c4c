//go:build gpu

package gpu

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/kernels/formats"
)

// check is some work that must give the same results on the card as on the CPU in float32.
type check struct {
	name string // of the operations, for the user
	// tolerance is the largest error of a value, as a share of the largest magnitude in its result. With 0, the bits
	// must be equal. Otherwise the values that are not finite must be so on both sides.
	tolerance float64
	// sixteenBits is the card's setting.
	sixteenBits bool
	// fallsBack lets operations go to the CPU, which otherwise fails the check.
	fallsBack bool
	// run is called for a rehearsal, for the card and for the CPU, and draws the same numbers each time.
	run func(t *trial)
}

// checks are run whenever a GPU is opened, so they are small. Between them they use every pipeline.
var checks []check

// register adds checks, from the file of their operations: var _ = register(…).
func register(more ...check) bool { //nolint:unparam // a declaration needs a value
	checks = append(checks, more...)
	return true
}

// trial is one device's run of a check.
type trial struct {
	device.Device
	rand    *rand.Rand
	results [][]float32
}

// normal draws values of a deviation about 0.
func (t *trial) normal(count int, deviation float64) []float32 {
	values := make([]float32, count)
	for index := range values {
		values[index] = float32(t.rand.NormFloat64() * deviation)
	}
	return values
}

// tensor returns values in new scratch.
func (t *trial) tensor(rows, width int, values []float32) device.Tensor {
	tensor := t.Tensor(rows, width)
	t.Upload(tensor, values)
	return tensor
}

// random returns new scratch with values of deviation 1.
func (t *trial) random(rows, width int) device.Tensor {
	return t.tensor(rows, width, t.normal(rows*width, 1))
}

// matrix draws weights whose products keep the size of their inputs, in a format that can be encoded, such as "F32".
func (t *trial) matrix(format string, rows, columns int) *device.Matrix {
	return matrixOf(format, rows, columns, t.normal(rows*columns, 1/math.Sqrt(float64(columns))))
}

// keep adds each tensor, which has no gaps between its rows, to the results.
func (t *trial) keep(tensors ...device.Tensor) {
	for _, tensor := range tensors {
		t.results = append(t.results, append([]float32(nil), t.Download(tensor)...))
	}
}

// note adds one result of numbers that an operation returned.
func note[T int | int32 | int64 | float32 | float64](t *trial, values ...T) {
	result := make([]float32, len(values))
	for index, value := range values {
		result[index] = float32(value)
	}
	t.results = append(t.results, result)
}

// matrixOf encodes values as a matrix in memory.
func matrixOf(formatName string, rows, columns int, values []float32) *device.Matrix {
	format, _ := formats.ByName(formatName)
	data := make([]byte, format.Bytes(rows*columns))
	format.Encode(data, values)
	return storedMatrix(format, rows, columns, data)
}

// storedMatrix is a matrix in memory. It has no integer form, so the CPU multiplies it as floats.
func storedMatrix(format *formats.Format, rows, columns int, data []byte) *device.Matrix {
	return &device.Matrix{
		Name: fmt.Sprintf("%s [%d, %d]", format, rows, columns), Rows: rows, Columns: columns, Format: format.Name,
		Bytes: int64(len(data)), Source: &memorySource{format, data, format.Bytes(columns)},
	}
}

// memorySource is a device.StoredSource.
type memorySource struct {
	format   *formats.Format
	data     []byte
	rowBytes int
}

func (s *memorySource) Load(stage *device.Stage, firstRow, rows int, _ bool) error {
	for row := range rows {
		s.format.Decode(stage.Band.Floats(row), s.data[(firstRow+row)*s.rowBytes:][:s.rowBytes])
	}
	return nil
}

func (s *memorySource) Encoding() device.Encoding {
	return device.Encoding{Format: s.format, RowBytes: s.rowBytes}
}

func (s *memorySource) ReadRows(_ *device.Stage, target []byte, firstRow, _ int) error {
	copy(target, s.data[firstRow*s.rowBytes:])
	return nil
}

func (*memorySource) Prefetch() {}

func (c check) runOn(dev device.Device) [][]float32 {
	t := &trial{Device: dev, rand: rand.New(rand.NewPCG(1, 2))}
	c.run(t)
	return t.results
}

// resultsOn rehearses a check and then runs it, which must take no more of the device's own memory.
func (c check) resultsOn(ctx context.Context, backend device.Backend, sixteenBits bool) ([][]float32, error) {
	settings := device.Settings{Threads: 2, Exact: true, SixteenBits: sixteenBits}
	rehearsal := backend.Rehearsal(settings)
	c.runOn(rehearsal)
	var room device.Room
	room.Host, _ = rehearsal.Needs()
	room.Own, _ = rehearsal.OwnNeeds()
	dev, err := backend.Open(ctx, settings, room)
	if err != nil {
		return nil, err
	}
	defer dev.Close()
	results := c.runOn(dev)
	if taken, _ := dev.OwnNeeds(); taken > room.Own {
		dev.Fail(fmt.Errorf("%s took %d bytes, and its rehearsal %d", c.name, taken, room.Own))
	}
	return results, dev.Err()
}

// checkAll leaves the backend's counters as they are.
func (b *Backend) checkAll(ctx context.Context, all []check) error {
	const ampleBytes = 1 << 20 // each check reserves its own staging memory, which a driver must pin and clear
	tuning := b.tuning
	tuning.SlotBytes = min(tuning.SlotBytes, ampleBytes)
	tuning.CacheBytes = min(tuning.CacheBytes, ampleBytes)
	for _, c := range all {
		if err := b.tuned(tuning).check(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (b *Backend) check(ctx context.Context, c check) error {
	got, err := c.resultsOn(ctx, b, c.sixteenBits)
	if err != nil {
		return err
	}
	if fellBack := b.FellBack(); fellBack != nil && !c.fallsBack {
		return fmt.Errorf("the check of %s left %v to the CPU", c.name, fellBack)
	}
	want, err := c.resultsOn(ctx, cpu.Backend{}, false)
	if err != nil {
		return err
	}
	if difference := firstDifference(got, want, c.tolerance); difference != "" {
		return fmt.Errorf("%s computes %s wrongly (%s): update its driver, or leave out --gpu",
			b.Description(), c.name, difference)
	}
	return nil
}

func finite(value float32) bool { return math.Abs(float64(value)) <= math.MaxFloat32 }

// firstDifference returns "" if the results agree.
func firstDifference(got, want [][]float32, tolerance float64) string {
	if len(got) != len(want) || len(want) == 0 {
		return fmt.Sprintf("it has %d results, and the CPU %d", len(got), len(want))
	}
	for number, wanted := range want {
		if len(got[number]) != len(wanted) {
			return fmt.Sprintf("result %d has %d values, and the CPU's %d", number, len(got[number]), len(wanted))
		}
		var largest float64
		for _, value := range wanted {
			if finite(value) {
				largest = max(largest, math.Abs(float64(value)))
			}
		}
		for index, value := range got[number] {
			agrees := math.Float32bits(value) == math.Float32bits(wanted[index])
			if tolerance > 0 {
				isClose := math.Abs(float64(value)-float64(wanted[index])) <= tolerance*largest
				agrees = isClose || !finite(value) && !finite(wanted[index])
			}
			if !agrees {
				return fmt.Sprintf("value %d of result %d is %v, and the CPU's %v", index, number, value, wanted[index])
			}
		}
	}
	return ""
}
