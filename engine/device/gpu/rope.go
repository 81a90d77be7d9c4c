//go:build gpu

package gpu

import "github.com/moeval/moeval/engine/device"

func (w *workspace) PrepareHeads(batch *device.Batch, rope *device.Rope, all ...device.Heads) {
	defer w.fallBack("PrepareHeads", &all)()
	w.host.PrepareHeads(batch, rope, all...)
}
