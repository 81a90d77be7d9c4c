//go:build gpu

package gpu

import "github.com/moeval/moeval/engine/device"

func (w *workspace) Project(input device.Tensor, targets ...device.Target) {
	defer w.fallBack("Project", &input, &targets)()
	w.host.Project(input, targets...)
}

func (w *workspace) ProjectHeads(output, input device.Tensor, matrix *device.Matrix, heads int, transposed bool) {
	defer w.fallBack("ProjectHeads", &output, &input)()
	w.host.ProjectHeads(output, input, matrix, heads, transposed)
}

func (w *workspace) AddGated(
	sums, input device.Tensor, network *device.Gated, activation device.Activation, weights device.Tensor,
) {
	defer w.fallBack("AddGated", &sums, &input, &weights)()
	w.host.AddGated(sums, input, network, activation, weights)
}

func (w *workspace) AddExperts(sums, input device.Tensor, experts device.Experts) {
	defer w.fallBack("AddExperts", &sums, &input, &experts)()
	w.host.AddExperts(sums, input, experts)
}

// SumInputs is served by the products that fall back.
func (w *workspace) SumInputs(sums map[*device.Matrix]*device.Squares) {
	w.squares = sums
	w.host.SumInputs(sums)
}
