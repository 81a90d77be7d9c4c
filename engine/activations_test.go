package engine_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

// calibrated makes up the largest input of a matrix, as tools/activation_fixtures.py does.
func calibrated(stem string) float32 { return 3 + float32(crc32.ChecksumIEEE([]byte(stem))%64)/8 }

// quantising is a way to store weights that are whole sixteenths from -4 to 4, and to declare their activations.
type quantising struct {
	format, settings string
	store            func(p packer, sixteenths []int)
}

// coded looks up each weight's magnitude, and adds the sign.
func coded(sixteenths []int, magnitudes [5]byte, sign byte) (codes []byte) {
	for _, weight := range sixteenths {
		if weight < 0 {
			codes = append(codes, magnitudes[-weight]|sign)
		} else {
			codes = append(codes, magnitudes[weight])
		}
	}
	return codes
}

func (p packer) one(ending string, value float32) { p.Add(p.stem+ending, []int{1}, []float32{value}) }

// wholeE4M3 has the codes of 0 to 4.
var wholeE4M3 = [5]byte{0, 0x38, 0x40, 0x44, 0x48}

func (p packer) wholeFP8(sixteenths []int) {
	p.raw(".weight", "F8_E4M3", coded(sixteenths, wholeE4M3, 0x80), p.rows, p.columns)
}

func (p packer) wholeFP4(sixteenths []int, ending, dtype string) {
	p.raw(ending, dtype, nibbles(coded(sixteenths, [5]byte{0, 2, 4, 5, 6}, 8)), p.rows, p.columns/2)
}

// sameScales adds one byte for each block of weights.
func (p packer) sameScales(ending, dtype string, code byte, rows, columns int) {
	down, across := p.rows/rows, p.columns/columns
	p.raw(ending, dtype, slices.Repeat([]byte{code}, down*across), down, across)
}

func quantisings() []quantising {
	const sixteenthE8M0, oneE4M3 = 123, 0x38
	compressed := func(weights, inputs string) string {
		return fmt.Sprintf(`"quant_method": "compressed-tensors", "config_groups": {"group_0": {"targets": ["Linear"],
			"weights": {%s}, "input_activations": {%s}}}`, weights, inputs)
	}
	const mxfp4 = `"type": "float", "num_bits": 4, "strategy": "group", "group_size": 32`
	const nvfp4 = `"type": "float", "num_bits": 4, "strategy": "tensor_group", "group_size": 16`
	return []quantising{
		{"static FP8", `"quant_method": "modelopt", "quant_algo": "FP8"`, func(p packer, sixteenths []int) {
			p.wholeFP8(sixteenths)
			p.one(".weight_scale", 1.0/16)
			p.one(".input_scale", calibrated(p.stem)/448)
		}},
		{"FP8 by groups of 32", `"quant_method": "fp8", "weight_block_size": [32, 32]`,
			func(p packer, sixteenths []int) {
				p.wholeFP8(sixteenths)
				p.sameScales(".scale", "F8_E8M0", sixteenthE8M0, 32, 32)
			}},
		{"INT8 by token", compressed(`"strategy": "tensor"`, `"strategy": "token", "dynamic": true`),
			func(p packer, sixteenths []int) {
				var codes []byte
				for _, weight := range sixteenths {
					codes = append(codes, byte(weight))
				}
				p.raw(".weight", "I8", codes, p.rows, p.columns)
				p.one(".weight_scale", 1.0/16)
			}},
		{"MXFP4", compressed(mxfp4, mxfp4+`, "dynamic": true`), func(p packer, sixteenths []int) {
			p.wholeFP4(sixteenths, ".weight_packed", "U8")
			p.sameScales(".weight_scale", "U8", sixteenthE8M0, 1, 32)
		}},
		{"NVFP4", compressed(nvfp4, nvfp4+`, "dynamic": "local"`), func(p packer, sixteenths []int) {
			p.wholeFP4(sixteenths, ".weight_packed", "U8")
			p.sameScales(".weight_scale", "F8_E4M3", oneE4M3, 1, 16)
			p.one(".weight_global_scale", 16)
			p.one(".input_global_scale", 6*448/calibrated(p.stem))
		}},
	}
}

// requantise rounds a twin's tensor to whole sixteenths, and returns them. It removes the tensor from the other model.
func requantise(quantised, twin *modeltest.Model, name string) (sixteenths []int) {
	values := twin.Values(name)
	for index, value := range values {
		sixteenths = append(sixteenths, min(max(int(math.RoundToEven(16*float64(value))), -4), 4))
		values[index] = float32(sixteenths[index]) / 16
	}
	twin.SetValues(name, values)
	quantised.Delete(name)
	return sixteenths
}

// models returns a quantised oracle, and its twin with the same weights as floats.
func (q quantising) models(t *testing.T, architecture string) (quantised, twin *modeltest.Model) {
	quantised, twin = modeltest.Folder(t, architecture), modeltest.Folder(t, architecture)
	for _, tensor := range twin.Tensors {
		if !strings.HasSuffix(tensor.Name, "_proj.weight") {
			continue
		}
		stem, sixteenths := strings.TrimSuffix(tensor.Name, ".weight"), requantise(quantised, twin, tensor.Name)
		q.store(packer{Model: quantised, stem: stem, rows: tensor.Shape[0], columns: tensor.Shape[1]}, sixteenths)
	}
	quantised.Config["quantization_config"] = json.RawMessage("{" + q.settings + "}")
	return quantised, twin
}

// checkRounding compares each token's KLD with PyTorch's, where the inputs were rounded by compressed-tensors.
func checkRounding(t *testing.T, name string, quantised, twin *modeltest.Model) task.Settings {
	t.Helper()
	var expected struct {
		Texts []string
		KLDs  map[string][]float64
	}
	text, err := os.ReadFile("testdata/activations.json")
	evalstest.Must(t, err)
	evalstest.Must(t, json.Unmarshal(text, &expected))
	var rows []byte
	for _, text := range expected.Texts {
		rows = fmt.Appendf(rows, "{\"text\": %q}\n", text)
	}
	settings := evalstest.Settings(t, twin.Write(), quantised.Write())
	settings.Data[0].Path = filepath.Join(t.TempDir(), "data.jsonl")
	evalstest.Must(t, os.WriteFile(settings.Data[0].Path, rows, 0o600))

	tokens, want := evalstest.KLD(t, settings).Tokens, expected.KLDs[name]
	if len(tokens) != len(want) {
		t.Fatalf("got %d tokens, want %d", len(tokens), len(want))
	}
	// Float32's last bit may tip a value to another code, which changes the rest of its sequence. That spares
	// most tokens, whereas another scale or format spares none.
	differing := 0
	for index, token := range tokens {
		if !(math.Abs(token.KLD/want[index]-1) <= 1e-3) {
			differing++
		}
	}
	if differing > len(tokens)/2 {
		t.Errorf("%d of %d tokens differ from PyTorch's", differing, len(tokens))
	}
	return settings
}

func TestActivationsAreRoundedAsDeclared(t *testing.T) {
	for _, architecture := range []string{"llama", "qwen3_moe"} {
		for _, q := range quantisings() {
			name := architecture + ", " + q.format
			t.Run(name, func(t *testing.T) {
				quantised, twin := q.models(t, architecture)
				settings := checkRounding(t, name, quantised, twin)
				rounded := evalstest.KLD(t, settings)
				for _, precision := range []string{task.Auto, task.Fast} {
					other := settings
					other.Precision, other.Threads = precision, 3
					if !slices.Equal(evalstest.KLD(t, other).Tokens, rounded.Tokens) {
						t.Errorf("the precision %s on other threads gives other scores", precision)
					}
				}
				settings.WeightsOnly = true
				alone := evalstest.KLD(t, settings)
				evalstest.Close(t, alone, 1e-10)
				for isRounded, folder := range map[bool]results.Folder{true: rounded, false: alone} {
					own, refs := folder.Document.ModelActivations, folder.Document.BaseModelActivations
					want := &results.Activations{Rounded: isRounded, Formats: []string{q.format}}
					if !reflect.DeepEqual(own, want) || refs != nil {
						t.Errorf("got %v and %v, want %v", own, refs, want)
					}
				}
			})
		}
	}
}

// stackedFP8 has the layout of transformers' own FP8 experts.
func stackedFP8(t *testing.T) (model, twin *modeltest.Model) {
	const experts = 8
	model, twin = quantisings()[0].models(t, "qwen3_moe")
	model.Config["quantization_config"] = map[string]any{"quant_method": "fp8", "activation_scheme": "static"}
	for layer := range 4 {
		prefix := fmt.Sprintf("model.layers.%d.mlp.experts.", layer)
		stacks := map[string][]string{"gate_up_proj": {"gate_proj", "up_proj"}, "down_proj": {"down_proj"}}
		for name, parts := range stacks {
			shape := model.Tensor(prefix + "0." + parts[0] + ".weight").Shape
			codes, scales := []byte{}, make([]float32, experts)
			for expert := range experts {
				for _, part := range parts {
					stem := fmt.Sprint(prefix, expert, ".", part)
					codes = append(codes, model.Tensor(stem+".weight").Data...)
					scales[expert] = max(scales[expert], calibrated(stem)/448)
					model.DeleteUnder(stem)
				}
			}
			stack := packer{Model: model, stem: prefix + name}
			stack.raw("", "F8_E4M3", codes, experts, len(parts)*shape[0], shape[1])
			stack.one("_scale_inv", 1.0/16)
			model.Add(stack.stem+"_activation_scale", []int{experts}, scales)
		}
	}
	return model, twin
}

func TestAStackOfExpertsSharesItsScale(t *testing.T) {
	model, twin := stackedFP8(t)
	checkRounding(t, "qwen3_moe, static FP8", model, twin)
}

// A saved checkpoint has only the scales of the experts that stay.
func TestPrunedExpertsLeaveTheSharedScale(t *testing.T) {
	single, _ := quantisings()[4].models(t, "qwen3_moe")
	stacked, _ := stackedFP8(t)
	for name, model := range map[string]*modeltest.Model{"one by one": single, "stacked": stacked} {
		t.Run(name, func(t *testing.T) { scoresAsItsView(t, model.Write(), "prune:6,random+prune:4,random") })
	}
}

// Qwen3-VL's experts are [experts, in, out], and so are their scales.
func TestTransposedFP8Experts(t *testing.T) {
	const side = 16
	model, twin := modeltest.Folder(t, "qwen3_vl_moe_text"), modeltest.Folder(t, "qwen3_vl_moe_text")
	for _, tensor := range twin.Tensors {
		if !strings.Contains(tensor.Name, ".experts.") {
			continue
		}
		sixteenths, values := requantise(model, twin, tensor.Name), twin.Values(tensor.Name)
		experts, rows, columns := tensor.Shape[0], tensor.Shape[1], tensor.Shape[2]
		turned, scales := make([]int, len(values)), make([]float32, len(values)/side/side)
		for index := range values {
			expert, row, column := index/(rows*columns), index/columns%rows, index%columns
			block := (expert*columns+column)/side*(rows/side) + row/side
			factor := float32(1 + block%3)
			turned[(expert*columns+column)*rows+row] = sixteenths[index]
			scales[block], values[index] = factor/16, factor*values[index]
		}
		twin.SetValues(tensor.Name, values)
		stack := packer{Model: model, stem: tensor.Name}
		stack.raw("", "F8_E4M3", coded(turned, wholeE4M3, 0x80), experts, columns, rows)
		model.Add(tensor.Name+"_scale_inv", []int{experts, columns / side, rows / side}, scales)
	}
	model.Config["quantization_config"] = map[string]any{"quant_method": "fp8", "weight_block_size": []int{side, side}}
	settings := evalstest.Brief(t, twin.Write(), model.Write())
	settings.WeightsOnly = true
	evalstest.Close(t, evalstest.KLD(t, settings), 1e-10)
	scoresAsItsView(t, settings.Coders[0], "prune:6,random")
}

// DeepSeek V4 is published with MXFP4 experts in signed bytes, block FP8 elsewhere, and no "model." in its names.
func TestDeepSeekV4AsPublished(t *testing.T) {
	const sixteenthE8M0 = 123
	model, twin := modeltest.Folder(t, "deepseek_v4"), modeltest.Folder(t, "deepseek_v4")
	quantised := regexp.MustCompile(`(\.w[123]|\.w[qo]_[ab]|attn\.wkv)\.weight$`)
	for _, tensor := range twin.Tensors {
		if !quantised.MatchString(tensor.Name) {
			continue
		}
		stem, sixteenths := strings.TrimSuffix(tensor.Name, ".weight"), requantise(model, twin, tensor.Name)
		p := packer{Model: model, stem: stem, rows: tensor.Shape[0], columns: tensor.Shape[1]}
		if strings.Contains(stem, ".experts.") {
			p.wholeFP4(sixteenths, ".weight", "I8")
			p.sameScales(".scale", "F8_E8M0", sixteenthE8M0, 1, 32)
		} else {
			p.wholeFP8(sixteenths)
			p.sameScales(".scale", "F8_E8M0", sixteenthE8M0, min(p.rows, 128), min(p.columns, 128))
		}
	}
	respell := strings.NewReplacer("model.", "", "embed_tokens", "embed", "hc_head.hc_", "hc_head_",
		"attn.norm", "attn.kv_norm")
	for _, tensor := range model.Tensors {
		tensor.Name = respell.Replace(tensor.Name)
	}
	model.Config["expert_dtype"] = "fp4"
	model.Config["quantization_config"] = json.RawMessage(`{"quant_method": "fp8", "activation_scheme": "dynamic",
		"fmt": "e4m3", "scale_fmt": "ue8m0", "weight_block_size": [128, 128]}`)
	settings := evalstest.Brief(t, twin.Write(), model.Write())
	settings.WeightsOnly = true
	alone := evalstest.KLD(t, settings)
	evalstest.Close(t, alone, 1e-10)
	evalstest.Contains(t, alone.Document.ModelActivations.Words(), "FP8 by groups of 128")
}

func TestModelOptsOwnFileDeclaresActivations(t *testing.T) {
	model, twin := quantisings()[0].models(t, "llama")
	delete(model.Config, "quantization_config")
	evalstest.Contains(t, fmt.Sprint(inspect(t, model.Write()).Warnings), "activations in a way that is not reproduced")
	model.Files["hf_quant_config.json"] = []byte(`{"quantization":
		{"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}}`)
	evalstest.Contains(t, fmt.Sprint(inspect(t, model.Write()).Warnings), "KV cache")
	checkRounding(t, "llama, static FP8", model, twin)
}

func TestARefsActivationsAreRoundedToo(t *testing.T) {
	model, twin := quantisings()[4].models(t, "qwen3_moe")
	path := model.Write()
	settings := evalstest.Brief(t, path, path, twin.Write(), "quant:Q8_0", "prune:6,random")
	folders := evalstest.All(t, settings)
	evalstest.Close(t, folders[0], 0)
	evalstest.Contains(t, fmt.Sprint(folders[1].Document.Caveats), "the ref's activations are rounded")
	evalstest.Contains(t, fmt.Sprint(folders[1].Lead()), "activations rounded to NVFP4")
	if folders[2].Document.ModelActivations != nil || folders[3].Document.ModelActivations == nil {
		t.Error("a quant: view must drop the ref's rounding, and a prune: view keep it")
	}
	settings.WeightsOnly, settings.Coders = true, settings.Coders[1:2]
	alone := evalstest.KLD(t, settings)
	evalstest.Close(t, alone, 1e-10)
	// The ref's cache, resumed runs and shards all go by the fingerprint.
	if alone.Run.Fingerprints.Ref == folders[1].Run.Fingerprints.Ref {
		t.Error("the ref has one fingerprint with its activations rounded and without")
	}
}

func TestActivationsThatCannotBeRoundedNeedWeightsOnly(t *testing.T) {
	model, twin := quantisings()[0].models(t, "llama")
	model.Delete("model.layers.2.mlp.down_proj.input_scale")
	settings := evalstest.Brief(t, twin.Write(), model.Write())
	evalstest.Refused(t, settings, "layers.2.mlp.down_proj.input_scale is missing", "--weights-only")
	settings.WeightsOnly = true
	evalstest.Close(t, evalstest.KLD(t, settings), 1e-10)
}

func TestSavingUnderWeightsOnlyNeedsNoScales(t *testing.T) {
	model, _ := quantisings()[0].models(t, "qwen3_moe")
	model.Delete("model.layers.2.self_attn.o_proj.input_scale")
	models, err := engine.Open(t.Context(), model.Write(), []string{"prune:6,random"}, llm.Options{WeightsOnly: true})
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, models.Close()) }()
	evalstest.Contains(t, fmt.Sprint(refusal(t, save(t, models))), "o_proj.input_scale is missing")
}

// The commands experts and kv open a ref alone.
func TestALoneRefSaysThatItsActivationsAreRounded(t *testing.T) {
	model, _ := quantisings()[4].models(t, "llama")
	evalstest.Contains(t, fmt.Sprint(openGroup(t, model.Write()).Warnings), "activations are rounded to NVFP4")
}

func TestRoundedActivationsInGeneration(t *testing.T) {
	model, _ := quantisings()[3].models(t, "qwen3_moe")
	path := model.Write()
	checkDecoding(t, path)
	checkRehearsal(t, path, false)
}
