package mixing

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/recipe"
)

// Donor is an existing quant of the ref, whose tensors can be copied into a mix.
type Donor struct {
	Name string
	// Fingerprint covers samples of its weights, and changes whenever its files are touched.
	Fingerprint string

	tensors map[*Tensor]*container.Tensor // those that it offers
}

// Offers returns the donor's choice for a tensor, if it has one.
func (d *Donor) Offers(tensor *Tensor) (Choice, bool) {
	if own := d.tensors[tensor]; own != nil {
		return Choice{own.Format, d}, true
	}
	return Choice{}, false
}

// AddDonor opens a GGUF model, and checks that it was made from the ref. It returns what the user should know.
func (r *Ref) AddDonor(ctx context.Context, name string) (warnings []string, err error) {
	if !r.IsGGUF() {
		return nil, fmt.Errorf("tensors can be taken from %s only beside a GGUF ref, and %s is safetensors: "+
			"name the model's BF16 GGUF file as --ref", name, r.model.Name)
	}
	set, err := r.retyping.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	donor := &Donor{Name: name, tensors: map[*Tensor]*container.Tensor{}}
	if donor.Fingerprint, err = set.Fingerprint(); err != nil {
		return nil, err
	}
	donor.Fingerprint += set.Stamp()

	var unfit []string
	for _, tensor := range r.Tensors {
		own := set.Tensors[tensor.Name]
		// NVFP4 is nothing without a second tensor, which holds its scale.
		if own != nil && own.Format != nil && own.Type != "NVFP4" && slices.Equal(own.Shape, tensor.Shape) {
			donor.tensors[tensor] = own
		} else {
			unfit = append(unfit, tensor.Name)
		}
	}
	if 2*len(unfit) > len(r.Tensors) {
		const reason = "most of the ref's tensors are missing there, or have another shape, such as "
		return nil, foreign(name, reason+unfit[0])
	}
	if err := r.checkCopies(name, set); err != nil {
		return nil, err
	}
	if err := r.checkLikeness(ctx, donor); err != nil {
		return nil, err
	}
	if unfit != nil {
		warnings = append(warnings, fmt.Sprintf("%d of the ref's tensors cannot be taken from %s, such as %s: "+
			"they are missing there, have another shape, or are NVFP4", len(unfit), name, unfit[0]))
	}
	r.Donors = append(r.Donors, donor)
	return warnings, nil
}

func foreign(name, reason string) error {
	return fmt.Errorf("%s was not made from this ref: %s", name, reason)
}

// checkCopies compares the float tensors that quantising leaves alone, such as norms and routers. Any training changes
// some of those.
func (r *Ref) checkCopies(name string, set *container.Set) error {
	var reader rowReader
	for _, key := range slices.Sorted(maps.Keys(r.retyping.Tensors)) {
		ref, own := r.retyping.Tensors[key], set.Tensors[key]
		if recipe.IsQuantised(ref) || !isFloats(ref) || !isFloats(own) {
			continue
		}
		if ref.Weights() != own.Weights() {
			return foreign(name, "its "+key+" has another shape")
		}
		const mostCompared = 1 << 16
		count := min(ref.Weights(), mostCompared)
		wanted, found := make([]float32, count), make([]float32, count)
		if err := reader.read(wanted, ref, 0); err != nil {
			return err
		}
		if err := reader.read(found, own, 0); err != nil {
			return err
		}
		if slices.ContainsFunc(wanted, func(value float32) bool { return math.IsNaN(float64(value)) }) {
			return r.damaged(key)
		}
		// Two conversions of one checkpoint may round otherwise, in an exponential or to another float type.
		tolerance := 1e-6
		if ref.Format != own.Format {
			tolerance = 1.0 / 128
		}
		agree := func(a, b float32) bool {
			return a == b || math.Abs(float64(a-b)) <= tolerance*(math.Abs(float64(a))+1e-3)
		}
		if !slices.EqualFunc(wanted, found, agree) {
			return foreign(name, "its "+key+", which is never quantised, has other values")
		}
	}
	return nil
}

func isFloats(tensor *container.Tensor) bool {
	return tensor != nil && tensor.Bytes > 0 && tensor.Format != nil && tensor.Format.BlockWeights == 1 &&
		!tensor.Format.ByRow()
}

// checkLikeness holds a few rows of each offered tensor to the error that its type explains.
func (r *Ref) checkLikeness(ctx context.Context, donor *Donor) error {
	// A type of b bits a weight leaves an error of 2 to 6 times 2^(-2b) of the square, and more where an imatrix has
	// steered it. Unrelated weights leave twice the square.
	const excess, least, most, sampled = 64, 1e-3, 0.9, 1 << 15
	for _, tensor := range r.Tensors {
		choice, offered := donor.Offers(tensor)
		if !offered {
			continue
		}
		// All columns count alike. An imatrix can put nearly all the weight on a few small values, which no type keeps.
		errors, whole, err := r.sampleErrors(tensor, []Choice{choice}, sampled, imatrix.Importance{})
		if err != nil {
			return err
		}
		bits := 8 * float64(tensor.BytesAs(choice)) / float64(tensor.Weights())
		if bound := min(max(excess*math.Exp2(-2*bits), least), most); !(errors[0] <= bound*whole) {
			return foreign(donor.Name, fmt.Sprintf("its %s differs from the ref's by %.0f %%, more than %s explains",
				tensor.Name, 100*math.Sqrt(errors[0]/whole), choice.Format))
		}
	}
	return ctx.Err()
}
