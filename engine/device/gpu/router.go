//go:build gpu

package gpu

import "github.com/moeval/moeval/engine/device"

func (w *workspace) Route(
	routing device.Routing, logits device.Tensor, router *device.Router, batch *device.Batch, prior *device.CachePrior,
) {
	defer w.fallBack("Route", &routing, &logits)()
	w.host.Route(routing, logits, router, batch, prior)
}
