//go:build real

package mix

import (
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
)

func runProgram(t *testing.T, name string, arguments ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), testenv.Program(t, name), arguments...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func typesIn(t *testing.T, path string) (types []string) {
	for _, tensor := range modeltest.LoadGGUF(t, path).Tensors {
		types = append(types, tensor.Name+"="+tensor.Type)
	}
	slices.Sort(types)
	return types
}

func TestRealLlamaCppRunsAMix(t *testing.T) {
	text := evalstest.File(t, "text.txt", strings.Repeat(strings.Join(evalstest.Texts(t), " "), 2))
	aligned := modeltest.GGUF(t, "granitemoe")
	aligned.Metadata["general.alignment"] = uint32(64)
	for _, ref := range []string{modeltest.WideLlama(t).Write(), aligned.WriteSplitGGUF(2, false)[0]} {
		r := newRequest(t, ref, "6bpw")
		r.Write, r.NoMeasure, r.settings.Data = t.TempDir(), true, nil
		_, paths := r.run(t)
		// The program fails unless it can load the file and compute with it.
		runProgram(t, "llama-perplexity", "-m", paths[0], "-f", text, "-c", "64", "--chunks", "1", "-t", "1")
	}
}

func TestRealLlamaQuantizeRemakesAMix(t *testing.T) {
	for _, ref := range []string{
		modeltest.WideLlama(t).Write(), modeltest.GGUF(t, "deepseek_v3").WriteSplitGGUF(2, false)[0],
	} {
		r := newRequest(t, ref, "6bpw")
		r.Write = t.TempDir()
		result, paths := r.run(t)
		mix, dir := result.Mixes[0], t.TempDir()
		recipe := evalstest.File(t, "recipe.txt", mix.Recipe())
		var remade [][]*modeltest.Tensor
		for _, write := range []func(io.Writer) error{result.Imatrix.WriteGGUF, result.Imatrix.WriteLegacy} {
			imatrix, err := os.Create(filepath.Join(dir, "imatrix"))
			evalstest.Must(t, err)
			evalstest.Must(t, write(imatrix))
			evalstest.Must(t, imatrix.Close())
			file := filepath.Join(dir, "remade.gguf")
			output := runProgram(t, "llama-quantize", "--imatrix", imatrix.Name(), "--tensor-type-file", recipe,
				ref, file, mix.FileType, "1")
			if strings.Contains(output, "did not find weights for blk.") {
				t.Errorf("the imatrix lacks an entry:\n%s", output)
			}
			evalstest.SameLines(t, "the types", typesIn(t, file), typesIn(t, paths[0]))
			if size := len(evalstest.Read(t, file)); math.Abs(float64(int64(size)-mix.Bytes)) > spareHeaderBytes {
				t.Errorf("llama-quantize wrote %d bytes, and the mix has %d", size, mix.Bytes)
			}
			remade = append(remade, modeltest.LoadGGUF(t, file).Tensors)
		}
		if !reflect.DeepEqual(remade[0], remade[1]) {
			t.Error("the two forms of the imatrix give other weights")
		}
	}
}

func TestRealIQTensorsAreTakenFromLlamaQuantizesFile(t *testing.T) {
	model := modeltest.WideLlama(t)
	ref, donor := model.Write(), filepath.Join(t.TempDir(), "donor.gguf")
	runProgram(t, "llama-quantize", "--imatrix", model.Imatrix(1).WriteGGUF(),
		"--tensor-type", `0\.ffn_down=iq3_xxs`, "--tensor-type", `1\.ffn_down=iq2_xxs`, ref, donor, "Q8_0", "1")
	r := newRequest(t, ref, "4.25bpw")
	r.From, r.Write, r.Types = []string{donor}, t.TempDir(), []string{"IQ2_XXS", "IQ3_XXS", "Q4_0"}
	result, paths := r.run(t)
	written, source := modeltest.LoadGGUF(t, paths[0]), modeltest.LoadGGUF(t, donor)
	taken := 0
	for _, choice := range result.Mixes[0].Tensors {
		if choice.From != nil && slices.Equal(written.Tensor(choice.Name).Data, source.Tensor(choice.Name).Data) {
			taken++
		}
	}
	if taken < 2 {
		t.Errorf("%d tensors were copied: %+v", taken, result.Mixes[0].Tensors)
	}
}
