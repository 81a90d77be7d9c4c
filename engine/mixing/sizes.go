package mixing

import (
	"regexp"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/recipe"
	"github.com/moeval/moeval/kernels/formats"
)

// sizes is what no choice of types changes in a file.
type sizes struct {
	// Weights counts those of all tensors.
	Weights int64
	// FixedBytes are those of the tensors that are never quantised, of which FixedExpertsBytes belong to routed
	// experts, as their biases do.
	FixedBytes, FixedExpertsBytes int64
	// HeaderBytes is 0 for a safetensors ref, whose header in GGUF is unknown.
	HeaderBytes int64

	alignment int64
}

// Padded is the room that a choice takes in a file.
func (r *Ref) Padded(tensor *Tensor, choice Choice) int64 {
	return container.Padded(tensor.BytesAs(choice), r.alignment)
}

func (r *Ref) measure() (err error) {
	if !r.IsGGUF() {
		r.alignment = container.DefaultAlignment
		r.Weights, _ = r.model.Network.Size()
		fixed := r.Weights
		for _, tensor := range r.Tensors {
			fixed -= tensor.Weights()
		}
		r.FixedBytes = fixed * int64(formats.F32.BlockBytes) // as the converter stores norms and routers
		return nil
	}
	if _, r.alignment, err = r.retyping.Set.Files[0].GGUFEntries(); err != nil {
		return err
	}
	var all int64
	for _, stored := range r.retyping.Tensors {
		bytes := container.Padded(stored.Bytes, r.alignment)
		r.Weights += stored.Weights()
		all += bytes
		if recipe.IsQuantised(stored) {
			continue
		}
		r.FixedBytes += bytes
		if isExpertsPart(stored.Name) {
			r.FixedExpertsBytes += bytes
		}
	}
	// Neither the types nor the mark's content change a header's length.
	plan, err := r.planFile(File{}, 1)
	if err == nil {
		r.HeaderBytes = plan.Bytes() - all
	}
	return err
}

var isExpertsPart = regexp.MustCompile(`_exps\.`).MatchString
