//go:build gpu

package gpu

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/metrics/divergence"
)

func (w *workspace) CompareHeads(
	ref device.Head, coders []device.Head, rows, targets []int32, progress func(float64),
) []device.Tally {
	defer w.fallBack("CompareHeads", &ref, &coders)()
	return w.host.CompareHeads(ref, coders, rows, targets, progress)
}

func (w *workspace) CompareRecords(
	ref []divergence.Record, coders []device.Head, rows, targets []int32,
) []device.Tally {
	defer w.fallBack("CompareRecords", &coders)()
	return w.host.CompareRecords(ref, coders, rows, targets)
}

func (w *workspace) CountAhead(coder device.Head, rows []int32, tallies []*device.Tally) []int {
	defer w.fallBack("CountAhead", &coder)()
	return w.host.CountAhead(coder, rows, tallies)
}

func (w *workspace) Summarise(
	head device.Head, rows []int32, top int, asked [][]int32, progress func(float64),
) []device.Summary {
	defer w.fallBack("Summarise", &head)()
	return w.host.Summarise(head, rows, top, asked, progress)
}
