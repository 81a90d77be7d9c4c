package blocks

import "github.com/moeval/moeval/engine/device"

// Dense is one gated network for all tokens.
type Dense struct {
	device.Gated
	Activation device.Activation
}

// Forward implements Block.
func (d *Dense) Forward(dev device.Device, _ *Batch, input device.Tensor) device.Tensor {
	output := zeros(dev, input.Rows, input.Width)
	dev.AddGated(output, input, &d.Gated, d.Activation, device.Tensor{})
	return output
}

func zeros(dev device.Device, rows, width int) device.Tensor {
	tensor := dev.Tensor(rows, width)
	dev.Zero(tensor)
	return tensor
}

// Mixture sends each token through the experts that its router chooses.
type Mixture struct {
	Router     device.Router
	Experts    []device.Gated
	Activation device.Activation

	// Shared, if set, is added for every token, times the sigmoid of SharedGate if there is one.
	Shared     *Dense
	SharedGate device.Linear
	// With Down and Up, the routed experts work in a narrower space, and their sum is normalised there.
	Down, Up   device.Linear
	LatentNorm device.Norm
	// WeighsInputs has the routing weights multiply the experts' inputs, and not their outputs.
	WeighsInputs bool
	// Branches, if set, gives the routed experts and the shared one norms of their own.
	Branches *Branches
	// Tiers is the checkpoint's own tier of each expert, from 1; nil if it has none.
	Tiers []uint8
	// Origins is the checkpoint's number of each expert, if a view has dropped some.
	Origins []int32

	order []int
}

// Branches is the norms before and after each of a mixture's two parts.
type Branches struct{ RoutedInput, RoutedOutput, SharedInput, SharedOutput device.Norm }

// Forward implements Block.
func (m *Mixture) Forward(dev device.Device, batch *Batch, input device.Tensor) device.Tensor {
	output := zeros(dev, input.Rows, input.Width)
	defer dev.Release(dev.Mark())
	routing := Route(dev, &m.Router, batch, input, batch.Prior)
	if batch.Routed != nil && !dev.Idle() {
		batch.Routed(routing)
	}
	experts := device.Experts{
		Networks: m.Experts, Activation: m.Activation, Routing: routing, Order: m.summingOrder(dev),
		WeighsInputs: m.WeighsInputs,
	}
	if batch.Weighed != nil {
		experts.Norms = dev.Tensor(input.Rows, m.Router.TopK)
	}
	switch {
	case m.Branches != nil:
		dev.AddExperts(output, normalised(dev, input, m.Branches.RoutedInput), experts)
		dev.Normalise(output, output, m.Branches.RoutedOutput)
	case m.Down.Weights == nil:
		dev.AddExperts(output, input, experts)
	default:
		latent := zeros(dev, input.Rows, m.Down.Weights.Rows)
		dev.AddExperts(latent, m.Down.Apply(dev, input), experts)
		dev.Normalise(latent, latent, m.LatentNorm)
		dev.Project(latent, m.Up.Into(output))
	}
	if m.Shared != nil {
		m.addShared(dev, batch, output, input)
	}
	if batch.Weighed != nil && !dev.Idle() {
		batch.Weighed(routing, experts.Norms)
	}
	return output
}

func (m *Mixture) addShared(dev device.Device, batch *Batch, output, input device.Tensor) {
	if m.Branches != nil {
		shared := m.Shared.Forward(dev, batch, normalised(dev, input, m.Branches.SharedInput))
		dev.Normalise(shared, shared, m.Branches.SharedOutput)
		dev.AddScaled(output, shared, 1)
		return
	}
	var gates device.Tensor
	if m.SharedGate.Weights != nil {
		gates = m.SharedGate.Apply(dev, input)
		dev.Map(gates, device.Sigmoid, 1)
	}
	dev.AddGated(output, input, &m.Shared.Gated, m.Shared.Activation, gates)
}

// Route returns a router's choices in scratch. prior may be nil.
func Route(
	dev device.Device, router *device.Router, batch *Batch, input device.Tensor, prior *device.CachePrior,
) device.Routing {
	routing := device.Routing{
		Experts: dev.Indices(input.Rows * router.TopK), Weights: dev.Tensor(input.Rows, router.TopK),
	}
	if batch.Pinned != nil {
		routing.Pinned = true
		copy(routing.Experts, batch.Pinned)
	}
	defer dev.Release(dev.Mark())
	dev.Route(routing, router.Apply(dev, normalised(dev, input, router.Norm)), router, &batch.Batch, prior)
	return routing
}

// summingOrder sorts the experts by their router rows, which pruning and renumbering leave alone.
// Summing by expert number would let a renumbering change the last bit of a sum, and rounding
// activations to 8 bits would grow that into a divergence that is not there.
func (m *Mixture) summingOrder(dev device.Device) []int {
	if m.order == nil {
		m.order = dev.SortRows(m.Router.Weights)
	}
	return m.order
}
