package mixing_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/moeval/moeval/engine/mixing"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/kernels/formats"
)

// drawAs gives a matrix random codes of a type that has no quantiser here, and returns the weights that they stand for.
// Such a type has either a float32 scale for each row, or a half at the start of each block.
func drawAs(tensor *modeltest.Tensor, format *formats.Format) (weights []float32) {
	rows, columns := tensor.Shape[0], tensor.Shape[1]
	tensor.Type, tensor.Data = strconv.Itoa(int(format.GGMLType)), make([]byte, rows*format.Bytes(columns))
	_, _ = rand.NewChaCha8([32]byte{}).Read(tensor.Data) // which never fails
	for bundle := range slices.Chunk(tensor.Data, format.BundleRows*format.Bytes(columns)) {
		if format.RowHeaderBytes > 0 {
			formats.F32.Encode(bundle, slices.Repeat([]float32{1e-5}, format.BundleRows))
		} else {
			formats.F16.Encode(bundle, []float32{1e-3})
		}
		for row := range format.BundleRows {
			values := make([]float32, columns)
			format.DecodeRow(values, bundle, row)
			weights = append(weights, values...)
		}
	}
	return weights
}

func TestADonorsTensorIsPricedAndCopied(t *testing.T) {
	for name, id := range map[string]uint32{"IQ2_XXS": 16, "IQ4_KS": 144, "IQ4_KS_R4": 344} {
		format, _ := formats.ByGGMLType(id)
		donor, model := modeltest.WideLlama(t), modeltest.WideLlama(t)
		weights, wantError := drawAs(donor.Tensor(down), format), 0.0
		for index := range weights {
			offset := float32(index%7) / 1024
			weights[index] += offset
			wantError += 2 * float64(offset*offset) // without an imatrix, each row counts twice
		}
		model.Encode(down, "F32")
		model.SetValues(down, weights)
		path := model.Write()
		ref := open(t, path)
		_, err := ref.AddDonor(t.Context(), donor.Write())
		evalstest.Must(t, err)

		choice, _ := ref.Donors[0].Offers(ref.down())
		errors, err := ref.Errors(ref.down(), []mixing.Choice{choice})
		evalstest.Must(t, err)
		if choice.Format.Name != name || !(math.Abs(errors[0]/wantError-1) < 1e-4) {
			t.Errorf("got %s with an error of %v, want %s with %v", choice.Format, errors[0], name, wantError)
		}
		mix := ref.Probes()
		mix[ref.down()] = choice
		written := ref.checkFile(t, path, mix)
		if !bytes.Contains(evalstest.Read(t, written), donor.Tensor(down).Data) {
			t.Errorf("the file lacks the donor's bytes of %s", name)
		}
	}
}

func TestOnlyQuantsOfTheRefAreDonors(t *testing.T) {
	path := modeltest.WideLlama(t).Write()
	// changed returns a Q8_0 file in which every other value of a tensor is multiplied by a factor.
	changed := func(name string, factor float32) string {
		model := modeltest.WideLlama(t)
		values := model.Values(name)
		for index := 0; index < len(values); index += 2 {
			values[index] *= factor
		}
		model.SetValues(name, values)
		model.EncodeMatrices("Q8_0")
		return model.Write()
	}
	for donor, phrase := range map[string]string{
		modeltest.Oracle(t, "llama", "ref"):            "is no GGUF file",
		modeltest.Oracle(t, "kimi_linear", "ref.gguf"): "was not made from this ref",
		changed(down, 1.1):                             down + " differs from the ref's by 7 %",
		changed(down, float32(math.NaN())):             down + " differs",
		changed("blk.0.attn_norm.weight", 1.001):       "attn_norm.weight, which is never quantised, has other values",
	} {
		_, err := open(t, path).AddDonor(t.Context(), donor)
		evalstest.Contains(t, fmt.Sprint(err), phrase)
	}

	ref, imatrix := open(t, path), read(t, modeltest.WideLlama(t).Imatrix(1).WriteGGUF())
	_, err := ref.UseImatrix(imatrix)
	evalstest.Must(t, err)
	for _, name := range []string{"Q2_K", "Q3_K", "IQ4_XS", "Q4_K", "Q5_K", "Q6_K", "Q8_0", "F16"} {
		donor, err := ref.write(t.Context(), t.TempDir(), ref.uniform(name), 1)
		evalstest.Must(t, err)
		if warnings, err := open(t, path).AddDonor(t.Context(), donor); err != nil || warnings != nil {
			t.Errorf("a quant in %s gave %v and %q", name, err, warnings)
		}
	}
}

func TestADonorIsNotBlamedForADamagedRef(t *testing.T) {
	donor := modeltest.WideLlama(t).Write()
	for _, name := range []string{down, "output_norm.weight"} {
		model := modeltest.WideLlama(t)
		values := model.Values(name)
		values[3] = float32(math.NaN())
		model.SetValues(name, values)
		path := model.Write()
		_, err := open(t, path).AddDonor(t.Context(), donor)
		evalstest.Contains(t, fmt.Sprint(err), path+": tensor "+name+" holds a NaN")
	}
}

// A column that meets a massive activation often has tiny weights, which Q8_0 rounds to zero.
func TestAnImatrixDoesNotMakeADonorForeign(t *testing.T) {
	model := modeltest.WideLlama(t)
	weights, columns := model.Values(down), model.Tensor(down).Shape[1]
	for index := 0; index < len(weights); index += columns {
		weights[index] = 1e-6
	}
	model.SetValues(down, weights)
	imatrix := model.Imatrix(1)
	sums := imatrix.Values(down + ".in_sum2")
	sums[0] = 1e15
	imatrix.SetValues(down+".in_sum2", sums)

	ref := open(t, model.Write())
	_, err := ref.UseImatrix(read(t, imatrix.WriteGGUF()))
	evalstest.Must(t, err)
	model.EncodeMatrices("Q8_0")
	_, err = ref.AddDonor(t.Context(), model.Write())
	evalstest.Must(t, err)
}
