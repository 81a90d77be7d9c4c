package mixing

import (
	"fmt"
	"maps"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/kernels/formats"
)

// probeType is coarse enough to stand out from any rounding of activations, and fine enough for the KLD to grow with
// the square of the error.
var probeType, _ = formats.ByName("Q3_K")

// leastShare is that of the model's weights which a role's tensors must have between them to be probed. Others are not
// worth a lower type.
const leastShare = 0.001

// Probes returns the type in which each tensor is tried. It leaves out those that are tiny, that no site of a
// stream.Prober has, that have that type already, or whose rows are not whole blocks.
func (r *Ref) Probes() Mix {
	weights := map[string]int64{}
	for _, tensor := range r.Tensors {
		weights[tensor.Role] += tensor.Weights()
	}
	probes := Mix{}
	for _, tensor := range r.Tensors {
		isTiny := float64(weights[tensor.Role]) < leastShare*float64(r.Weights)
		choice, possible := tensor.Rounded(probeType)
		isRounded := possible && choice.Format != tensor.Format && choice.Format.Group > 0
		if isRounded && tensor.hasSite() && !isTiny {
			probes[tensor] = choice
		}
	}
	return probes
}

// hasSite is false for the tensors that are not run, and for those that merge residual streams before the head.
func (t *Tensor) hasSite() bool {
	return t.IsRun() && (t.Layer != NoLayer || t.matrices[0].Role == device.Table)
}

// ProbeModels returns the ref with each role's Probes. A block has at most one tensor of a role, so each model serves
// all layers.
func (r *Ref) ProbeModels() ([]stream.Probe, error) {
	byRole := map[string]Mix{}
	for tensor, choice := range r.Probes() {
		if byRole[tensor.Role] == nil {
			byRole[tensor.Role] = Mix{}
		}
		byRole[tensor.Role][tensor] = choice
	}
	encoding := probeType.Name
	if r.imatrix != nil {
		encoding += r.imatrix.Fingerprint()
	}
	var probes []stream.Probe
	for _, role := range slices.Sorted(maps.Keys(byRole)) {
		network, err := r.Network(byRole[role])
		if err != nil {
			return nil, err
		}
		probe := stream.Probe{Tensors: map[string]bool{}}
		probe.Name = fmt.Sprintf("%s (with %s rounded)", r.model.Name, role)
		probe.Network, probe.Shared, probe.Encoding = network, network.Head.Rows, role+" "+encoding
		for tensor := range byRole[role] {
			probe.Tensors[tensor.Name] = true
		}
		probes = append(probes, probe)
	}
	return probes, nil
}
