package engine_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
)

// mlxConversion is what MLX's converter did to an oracle's ref, as tools/mlx_conversions.py recorded it.
type mlxConversion struct {
	Quantization map[string]any
	Sources      []string
	Tensors      map[string]struct {
		Shape  []int
		Type   string
		Runs   [][3]int
		Joined []string
	}
}

func mlxConversions(t *testing.T) (conversions map[string]*mlxConversion) {
	t.Helper()
	text, err := gzip.NewReader(bytes.NewReader(evalstest.Read(t, "testdata/mlx.json.gz")))
	evalstest.Must(t, err)
	evalstest.Must(t, json.NewDecoder(text).Decode(&conversions))
	return conversions
}

// apply converts a ref.
func (c *mlxConversion) apply(t *testing.T, ref string) *modeltest.Model {
	original, model := modeltest.LoadFolder(t, ref), modeltest.LoadFolder(t, ref)
	model.Tensors, model.Framework = nil, "mlx"
	if c.Quantization != nil {
		model.Config["quantization"] = c.Quantization
	}
	var weights []float32
	for _, name := range c.Sources {
		weights = append(weights, original.Values(name)...)
	}
	for name, tensor := range c.Tensors {
		var values []float32
		for _, run := range tensor.Runs {
			for index := range run[2] {
				number := run[0] + index*run[1]
				values = append(values, weights[number/2]+float32(number%2))
			}
		}
		if values != nil {
			model.Add(name, tensor.Shape, values)
			continue
		}
		var data []byte
		for _, part := range tensor.Joined {
			data = append(data, original.Tensor(part).Data...)
		}
		packer{Model: model, stem: name}.raw("", tensor.Type, data, tensor.Shape...)
	}
	slices.SortFunc(model.Tensors, func(a, b *modeltest.Tensor) int { return strings.Compare(a.Name, b.Name) })
	return model
}

func TestMLXConversionsAreUndoneOrRefused(t *testing.T) {
	conversions := mlxConversions(t)
	for _, pair := range evalstest.Pairs(t, modeltest.Oracles(t)) {
		if strings.HasSuffix(pair, "_usual") { // which has the tensors of its relative
			continue
		}
		t.Run(filepath.Base(pair), func(t *testing.T) {
			ref := filepath.Join(pair, "ref")
			if conversion := conversions[filepath.Base(pair)]; conversion != nil {
				allZero(t, ref, conversion.apply(t, ref).Write())
				return
			}
			model := modeltest.LoadFolder(t, ref)
			model.Framework = "mlx"
			evalstest.Contains(t, fmt.Sprint(refusal(t, model.Write())), "models are not supported in MLX's layout")
		})
	}
}

// Whether 1 was added to the norms shows in the other tensors, and not in who saved the file.
func TestMLXNormsFollowTheLayout(t *testing.T) {
	ref := modeltest.Oracle(t, "qwen3_5_text", "ref")
	converted, marked := mlxConversions(t)["qwen3_5_text"].apply(t, ref), modeltest.LoadFolder(t, ref)
	converted.Framework, marked.Framework = "pt", "mlx"
	allZero(t, ref, converted.Write(), marked.Write())

	converted.Config = map[string]any{"model_type": "prism_hadamard_qwen35", "text_config": converted.Config}
	evalstest.Contains(t, fmt.Sprint(refusal(t, converted.Write())), "prism_hadamard_qwen35 models are not supported")
}

// affine is MLX's 4 bits in groups of 32, for a matrix or a stack.
func (p packer) affine(shape []int) []float32 {
	lines := func(length int) []int { return append(slices.Clone(shape[:len(shape)-1]), length) }
	codes := p.draw(p.rows*p.columns, 0, 16)
	p.raw(".weight", "U32", nibbles(codes), lines(p.columns/8)...)
	scales, biases := p.scales(".scales", 0.02, p.rows, p.columns/32), p.scales(".biases", -0.15, p.rows, p.columns/32)
	p.Tensor(p.stem + ".scales").Shape = lines(p.columns / 32)
	p.Tensor(p.stem + ".biases").Shape = lines(p.columns / 32)
	return p.weights(func(index, _, _ int) float32 { return float32(codes[index])*scales[index/32] + biases[index/32] })
}

// quantisedMLX has every matrix quantised that can be, routers and tables too. Its twin has those weights in F32.
func quantisedMLX(t *testing.T, family string) (packed, twin *modeltest.Model) {
	conversion, ref := mlxConversions(t)[family], modeltest.Oracle(t, family, "ref")
	packed, twin = conversion.apply(t, ref), conversion.apply(t, ref)
	random := rand.New(rand.NewPCG(1, 2))
	for _, tensor := range twin.Tensors {
		stem, isWeight := strings.CutSuffix(tensor.Name, ".weight")
		if columns := tensor.Shape[len(tensor.Shape)-1]; isWeight && len(tensor.Shape) > 1 && columns%32 == 0 {
			packed.Delete(tensor.Name)
			p := packer{packed, random, stem, len(tensor.Data) / 4 / columns, columns}
			twin.SetValues(tensor.Name, p.affine(tensor.Shape))
		}
	}
	packed.Config["quantization"] = map[string]any{"bits": 4, "group_size": 32}
	packed.Config["quantization_config"] = map[string]any{"quant_method": "fp8"} // left from the source
	return packed, twin
}

func TestQuantisedMLXModelsEqualTheirDecodedTwins(t *testing.T) {
	for _, family := range []string{
		"deepseek_v3", "gpt_oss", "qwen3_5_moe_text", "qwen4_exp_text", "mixtral", "glm5_next_text", "deepseek_v4",
		"gemma4_text_moe",
	} {
		t.Run(family, func(t *testing.T) {
			packed, twin := quantisedMLX(t, family)
			settings := evalstest.Brief(t, twin.Write(), packed.Write())
			evalstest.Close(t, evalstest.KLD(t, settings), 1e-9)
			// The scales and biases are F32 here.
			first := inspect(t, settings.Coders[0]).Formats[0]
			if first.Name != "MLX4" || first.Bytes*8 != 6*first.Weights {
				t.Errorf("got %+v", first)
			}
		})
	}
}

func TestWrittenMLXModelsScoreAsTheirViews(t *testing.T) {
	for _, family := range []string{"deepseek_v3", "gpt_oss", "mixtral", "step3p5", "bailing_hybrid"} {
		t.Run(family, func(t *testing.T) {
			packed, _ := quantisedMLX(t, family)
			scoresAsItsView(t, packed.Write(), "prune:6,random")
		})
	}
}

func TestMLXInIntegerForm(t *testing.T) {
	packed, twin := quantisedMLX(t, "llama")
	settings := evalstest.Brief(t, twin.Write(), "quant:Q8_0")
	rounded := evalstest.KLD(t, settings).Document.KLD.MeanKLD
	settings.Precision, settings.Coders = task.Fast, []string{packed.Write()}
	evalstest.Close(t, evalstest.KLD(t, settings), 3*rounded)
}
