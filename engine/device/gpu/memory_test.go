//go:build gpu

package gpu

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/evals/evalstest"
)

// manyTensors fills scratch and kept tensors of all sizes, and then copies between them.
func manyTensors(t *trial) {
	var tensors []device.Tensor
	var transfers []device.Transfer
	for range 60 {
		rows, width := 1+t.rand.IntN(30), 1+t.rand.IntN(100)
		source, kept := t.random(rows, width), t.Kept(rows, width)
		tensors = append(tensors, source, kept)
		transfers = append(transfers, device.Transfer{Target: kept, Source: source})
	}
	t.Copy(transfers...)
	t.keep(tensors...)
}

func TestTensorsFitTheirRehearsalAcrossBuffers(t *testing.T) {
	for _, bufferBytes := range []int{12 << 10, 50 << 10, 1 << 20} {
		passes(t, Tuning{BufferBytes: bufferBytes}, check{name: "tensors", run: manyTensors})
	}
}

func TestWhatWasNotRehearsedStillGetsMemory(t *testing.T) {
	b, c := backendFor(t, cramped), check{run: manyTensors}
	want, err := c.resultsOn(t.Context(), b, false)
	evalstest.Must(t, err)
	w := openDevice(t.Context(), t, b, 200<<10)
	if difference := firstDifference(c.runOn(w), want, 0); difference != "" || w.spills == nil {
		t.Errorf("with %d tensors spilt: %s", len(w.spills), difference)
	}
	w.Rewind(device.Mark{})
	if len(w.spills) > 0 || w.Err() != nil {
		t.Errorf("%d tensors are left, and the error is %v", len(w.spills), w.Err())
	}
}

func TestAFallbackKeepsViewsAndSendsBackOnlyChanges(t *testing.T) {
	const rows, width = 5, 16
	b := passes(t, cramped, check{name: "fallback", run: func(t *trial) {
		all, other := t.random(rows, width), t.random(rows, 4)
		w, onCard := t.Device.(*workspace)
		defer t.keep(all)
		given := []device.Tensor{all.Columns(1, 4), all.Columns(8, 4), all.Repeated(4, rows).Columns(1, 4), other}
		views, dev := given, t.Device
		if onCard {
			defer w.fallBack("sample", &views)()
			dev = w.host
		}
		dev.AddScaled(views[0], views[3], 2)
		dev.AddScaled(views[1], views[2], 3) // which reads what the first wrote
		if onCard && given[0].Buffer != all.Buffer {
			w.Fail(errCallersSlice)
		}
	}, fallsBack: true})
	const mirrored = (rows-1)*width + 11
	// Both are uploaded and then mirrored. Only the first is sent back, and kept.
	if got, want := b.Traffic().Bytes[Activations], int64(4*(2*rows*width+2*rows*4+2*mirrored)); got != want {
		t.Errorf("%d bytes crossed, want %d", got, want)
	}
	if !slices.Equal(b.FellBack(), []string{"sample"}) {
		t.Errorf("%v fell back", b.FellBack())
	}
}

var errCallersSlice = errors.New("the caller's slice was changed")

func TestARehearsalCountsAFallbackOnTheHost(t *testing.T) {
	b := backendFor(t, cramped)
	dev := b.Rehearsal(device.Settings{Threads: 1})
	state, values := dev.Kept(1000, 2*63+2), dev.Tensor(1000, 64)
	dev.AddToStreams(state, values.Columns(0, 63), 2)
	dev.AddToStreams(state, state.Columns(0, 63), 2)
	if got, _ := dev.Needs(); got != 4*1000*(128+64) || b.FellBack() != nil {
		t.Errorf("it counts %d bytes, and %v fell back", got, b.FellBack())
	}
}

func TestBandsAreDecodedEndToEnd(t *testing.T) {
	passAll(t, check{name: "bands", run: func(t *trial) {
		one, other := t.matrix("Q8_0", 150, 96), t.matrix("F16", 9, 96)
		t.keepDecoded(band{one, 7, 3}, band{other, 0, 9}, band{one, 19, 131})
	}})
}

func TestSmallMatricesCrossOnceWhileTheyAreHeld(t *testing.T) {
	const columns = 256
	b := backendFor(t, Tuning{CacheBytes: 3 * 4 * columns})
	w := openDevice(t.Context(), t, b, 1<<20)
	var matrices []*device.Matrix
	for number := range 4 {
		matrices = append(matrices, matrixOf("F32", 1, columns, slices.Repeat([]float32{float32(number)}, columns)))
	}
	for _, number := range []int{0, 1, 0, 2, 1, 3, 2, 0} { // 3 takes the place of 0
		got := w.Download(w.small(matrices[number]))
		if slices.Min(got) != float32(number) || slices.Max(got) != got[0] {
			t.Errorf("matrix %d has %v", number, got)
		}
	}
	if got := b.Traffic().Bytes[Weights]; got != 5*4*columns {
		t.Errorf("%d bytes crossed", got)
	}
}

func TestATableComesBack(t *testing.T) {
	b := backendFor(t, cramped)
	w, want := openDevice(t.Context(), t, b, 1<<20), []int32{-1, 0, 7, math.MaxInt32}
	if got := fetch[int32](w, Statistics, table(w, 2, 2, want)); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if got := b.Traffic().Bytes; got[Tables] != 16 || got[Statistics] != 16 {
		t.Errorf("%v crossed", got)
	}
}

func TestSpoiltMemoryShowsWhatWasNeverWritten(t *testing.T) {
	w := openDevice(t.Context(), t, backendFor(t, cramped), 1<<20)
	mark := w.Mark()
	w.Zero(w.Tensor(3, 5))
	w.Release(mark)
	if got := w.Download(w.Tensor(3, 5)); slices.ContainsFunc(got, finite) {
		t.Errorf("got %v", got)
	}
}

func TestRowsOverSeveralDispatches(t *testing.T) {
	const rows, width = 1601, 1000 // more than a software dispatch
	passes(t, Tuning{Spoil: true}, check{name: "rows", run: func(t *trial) {
		ids := make([]int32, rows)
		for row := range ids {
			ids[row] = int32(t.rand.IntN(7))
		}
		source, target := t.Tensor(rows, width), t.Tensor(rows+3, width)
		t.Embed(source, t.matrix("F32", 7, width), ids, 1, 0)
		t.Copy(
			device.Transfer{Target: target.Slice(0, 1), Source: source.Slice(9, 1)},
			device.Transfer{Target: target.Slice(1, 2), Source: source.Slice(4, 2)},
			device.Transfer{Target: target.Slice(3, rows), Source: source},
		)
		t.AddScaled(target.Slice(0, rows), source, 1)
		t.Zero(source)
		t.keep(target, source)
	}})
}
