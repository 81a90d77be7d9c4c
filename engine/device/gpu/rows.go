//go:build gpu

package gpu

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// The actions of transfer.comp.
const (
	copyOne = iota
	copyListed
	zeroOne
	addScaled
)

// transferGroups is the number of workgroups that share a transfer of so many values.
func transferGroups(values int) int {
	const valuesPerGroup = 1024
	return min(device.Pieces(values, valuesPerGroup), mostGroups)
}

func (w *workspace) transfer(action int, target, source device.Tensor, factor float32) {
	for first, count := range w.rowRuns(target.Rows, workPerValue*target.Width) {
		values := count * target.Width
		w.run(dispatch{
			shader: "transfer", groups: [3]int{transferGroups(values), 1, 1}, work: float64(workPerValue * values),
			tensors: []binding{
				writes(target.Slice(first, count)), reads(source.Slice(first, count)), reads(device.Tensor{}),
			},
			push: []any{action, count, target.Width, factor},
		})
	}
}

func (w *workspace) Zero(target device.Tensor) { w.transfer(zeroOne, target, device.Tensor{}, 0) }

func (w *workspace) AddScaled(sums, values device.Tensor, factor float32) {
	w.transfer(addScaled, sums, values, factor)
}

// listedWords describe a transfer in the shader's table.
const listedWords = 6

// copyAlone does a transfer without a table, in as many dispatches as it needs.
func (w *workspace) copyAlone(t device.Transfer) {
	target := t.Target.Slice(0, t.Source.Rows).Columns(0, min(t.Source.Width, t.Target.Width))
	w.transfer(copyOne, target, t.Source, 0)
}

func copyWork(t device.Transfer) float64 {
	return float64(workPerValue * t.Source.Rows * t.Source.Width)
}

// Copy takes as many transfers in one dispatch as two bindings can reach, and as the watchdog allows.
func (w *workspace) Copy(transfers ...device.Transfer) {
	if len(transfers) == 1 {
		w.copyAlone(transfers[0])
		return
	}
	defer w.Release(w.Mark())
	list := w.Tensor(len(transfers), listedWords)
	if w.Idle() {
		return
	}
	isEmpty := func(t device.Transfer) bool { return extent(t.Source) == 0 }
	transfers = slices.DeleteFunc(slices.Clone(transfers), isEmpty)
	for first, end := 0, 0; first < len(transfers); first = end {
		reach, work := transfers[first], copyWork(transfers[first])
		for end = first + 1; end < min(len(transfers), first+mostGroups); end++ {
			targets, targetsFit := w.covering(reach.Target, transfers[end].Target)
			sources, sourcesFit := w.covering(reach.Source, transfers[end].Source)
			work += copyWork(transfers[end])
			if !targetsFit || !sourcesFit || work > w.mostWork() {
				break
			}
			reach = device.Transfer{Target: targets, Source: sources}
		}
		if end == first+1 {
			w.copyAlone(transfers[first])
		} else {
			w.copyListed(list.Slice(first, end-first), reach, transfers[first:end])
		}
	}
}

// covering returns one row that reaches over two tensors, and whether one binding can hold it.
func (w *workspace) covering(a, b device.Tensor) (both device.Tensor, fits bool) {
	start, end := min(a.Offset, b.Offset), max(a.Offset+extent(a), b.Offset+extent(b))
	both = a.Reshaped(1, end-start)
	both.Offset = start
	return both, a.Buffer == b.Buffer && 4*both.Width+alignment <= w.backend.tensorBytes()
}

// copyListed does transfers whose targets and sources lie within those of reach.
func (w *workspace) copyListed(list device.Tensor, reach device.Transfer, transfers []device.Transfer) {
	entries, values := make([]int32, 0, len(transfers)*listedWords), 0
	for _, t := range transfers {
		entries = append(entries,
			int32(t.Target.Offset-reach.Target.Offset), int32(t.Target.Stride),
			int32(t.Source.Offset-reach.Source.Offset), int32(t.Source.Stride),
			int32(t.Source.Rows), int32(min(t.Source.Width, t.Target.Width)))
		values += t.Source.Rows * t.Source.Width
	}
	send(w, list, Tables, entries)
	w.run(dispatch{
		shader: "transfer", groups: [3]int{transferGroups(values / len(transfers)), len(transfers), 1},
		work:    float64(workPerValue * values),
		tensors: []binding{writes(reach.Target), reads(reach.Source), reads(list)},
		push:    []any{copyListed},
	})
}

var _ = register(check{name: "Copy and Zero", run: func(t *trial) {
	target, source := t.random(37, 70), t.random(41, 67)
	signallingNaN, subnormal := math.Float32frombits(0x7f800001), math.Float32frombits(1)
	t.Upload(source.Slice(1, 1).Columns(0, 2), []float32{signallingNaN, subnormal})
	t.Copy(device.Transfer{Target: target.Slice(0, 20).Columns(3, 65), Source: source.Slice(1, 20).Columns(0, 65)})
	t.Copy(
		device.Transfer{Target: target.Slice(30, 5).Columns(1, 7), Source: source.Repeated(40, 5).Columns(9, 7)},
		device.Transfer{Target: target.Slice(20, 0), Source: source.Slice(0, 0)},
		device.Transfer{Target: target.Slice(21, 9).Columns(2, 67), Source: source.Slice(0, 9)},
	)
	t.Zero(target.Slice(35, 2).Columns(5, 11))
	t.keep(target)
}}, check{name: "AddScaled", tolerance: 1e-6, run: func(t *trial) {
	sums := t.random(37, 70)
	t.AddScaled(sums.Columns(3, 65), t.random(37, 65), -0.3)
	t.keep(sums)
}})
