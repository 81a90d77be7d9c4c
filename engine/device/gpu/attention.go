//go:build gpu

package gpu

import "github.com/moeval/moeval/engine/device"

func (w *workspace) Attend(output device.Tensor, batch *device.Batch, attention device.Attention) {
	defer w.fallBack("Attend", &output, &attention)()
	w.host.Attend(output, batch, attention)
}
