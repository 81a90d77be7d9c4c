//go:build gpu

package gpu

import "github.com/moeval/moeval/engine/device"

func (w *workspace) AddConvolved(sums device.Tensor, batch *device.Batch, input device.Convolved) {
	defer w.fallBack("AddConvolved", &sums, &input)()
	w.host.AddConvolved(sums, batch, input)
}

func (w *workspace) Recur(batch *device.Batch, rule device.DeltaRule) {
	defer w.fallBack("Recur", &rule)()
	w.host.Recur(batch, rule)
}
