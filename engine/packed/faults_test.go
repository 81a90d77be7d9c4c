package packed

import (
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/modeltest"
)

// fault opens and decodes a fixture that has been changed.
func (f *fixture) fault(t testing.TB) error {
	t.Helper()
	finder, err := NewFinder(tensorsOf(t, f.model), f.Config)
	if err != nil {
		return err
	}
	weights, err := finder.Open("m", f.shape)
	if err == nil {
		_, err = decodeAll(weights, f.shape, 16, false)
	}
	return err
}

func TestMissingTensorsAreNamed(t *testing.T) {
	for _, f := range fixtures(t) {
		all := f.model.Tensors
		for index, tensor := range all {
			ending := strings.TrimPrefix(tensor.Name, "m")
			codes := ending == "" || ending == plainEnding || slices.Contains(codeEndings, ending)
			if codes || ending == ".weight_shape" || ending == ".input_scale" ||
				ending == ".weight_format" || ending == ".global_scale" ||
				ending == ".g_idx" && f.Config["desc_act"] == false {
				continue
			}
			f.model.Tensors = slices.Delete(slices.Clone(all), index, index+1)
			if !finderOf(t, f.model, f.Config).Has("m") {
				t.Errorf("%s is not found without %s", f.Name, ending)
			}
			wantError(t, f.fault(t), "model/model.safetensors", ending, "missing")
		}
	}
}

func TestWrongShapesAndTypesAreNamed(t *testing.T) {
	otherType := map[string]string{"I32": "U32", "F32": "U32", "F16": "U16", "BF16": "U16", "I64": "F64"}
	for _, f := range fixtures(t) {
		t.Run(f.Name, func(t *testing.T) {
			for _, tensor := range f.model.Tensors {
				if tensor.Name == "m.input_scale" {
					continue
				}
				original := *tensor
				tensor.Shape, tensor.Data = append([]int{2}, tensor.Shape...), slices.Repeat(tensor.Data, 2)
				wantError(t, f.fault(t), `"`+tensor.Name+`"`)
				*tensor = original
				tensor.Shape, tensor.Data = []int{0, 0}, nil
				wantError(t, f.fault(t), `"`+tensor.Name+`"`)
				*tensor = original
				if tensor.Type == "U32" {
					continue // nothing else marks MLX's codes
				}
				tensor.Type = otherType[tensor.Type]
				if tensor.Type == "" {
					tensor.Type = "F8_E4M3FNUZ"
				} else if tensor.Name == "m.weight_shape" && tensor.Type == "U32" {
					tensor.Type = "F32"
				}
				wantError(t, f.fault(t), `"`+tensor.Name+`"`)
				*tensor = original
			}
			shape := f.shape
			for axis := range shape {
				for _, extent := range []int{0, shape[axis] - 1, shape[axis] + 1, 2 * shape[axis]} {
					f.shape = slices.Clone(shape)
					f.shape[axis] = extent
					wantError(t, f.fault(t), `tensor "m`)
				}
			}
			for _, f.shape = range [][]int{{64}, append([]int{2}, shape...)} {
				wantError(t, f.fault(t), `tensor "m`)
			}
		})
	}
}

func TestTensorsThatContradictTheConfig(t *testing.T) {
	for _, c := range []struct {
		name, want string
		change     func(*fixture)
	}{
		{"fp8_block", "fits no block", func(f *fixture) { f.Config = nil }},
		{"fp8_block", "fits no block", func(f *fixture) { f.Config["weight_block_size"] = []any{128.0, 128.0} }},
		{"fp8_block", "same job", func(f *fixture) { f.model.Add("m.scale", []int{5, 2}, nil) }},
		{"mxfp4", "same matrix", func(f *fixture) { add(f.model, "m.weight", "U8", []byte{0}, 1) }},
		{"nvfp4", ".weight_global_scale", func(f *fixture) {
			f.model.Rename("m.weight_global_scale", "m.weight_scale_2")
		}},
		{"int4", "no quantization_config", func(f *fixture) { f.Config = nil }},
		{"int4", "fits no number of bits", func(f *fixture) { f.Config = named(t, "int8").Config }},
		{"int4", "no 4-bit zero point", func(f *fixture) {
			add(f.model, "m.weight_zero_point", "I8", slices.Repeat([]int8{8}, 54), 18, 3)
		}},
		{"int4_reordered", "column 1 in group 3", func(f *fixture) { f.model.Tensor("m.weight_g_idx").Data[4] = 3 }},
		{"gptq4", "no quantization_config", func(f *fixture) { f.Config = nil }},
		{"gptq4", "desc_act", func(f *fixture) { f.Config["group_size"] = 48.0 }},
		{"gptq4", "both 1 × 64 and 1 × 48", func(f *fixture) {
			f.Config["dynamic"] = object{"x": object{"group_size": 48.0}}
		}},
		{"gptq4_reordered", "desc_act", func(f *fixture) { f.Config["desc_act"] = false }},
		{"gptq4_reordered", "column 0 in group 9", func(f *fixture) { f.model.Tensor("m.g_idx").Data[0] = 9 }},
		{"awq", "m.qweight", func(f *fixture) { f.Config["quant_method"] = "gptq" }},
	} {
		f := named(t, c.name)
		c.change(f)
		wantError(t, f.fault(t), c.want)
	}
}

func TestLoadRefusesRowsOfTwoExperts(t *testing.T) {
	f := named(t, "fp8_stack")
	weights := open(t, f.model, f.Config, "m", f.shape...)
	var stage device.Stage
	stage.Band.Reset(weights.Kind(), 64)
	wantError(t, weights.Load(&stage, 0, 7, 2, false), "rows 7 to 8")
	wantError(t, weights.Load(&stage, 0, 16, 1, false), "rows 16 to 16")
	wantError(t, weights.Load(&stage, 0, 0, 1, true), "no integer form")
}

func TestSettingsAreRefusedByName(t *testing.T) {
	const compressed = `"quant_method": "compressed-tensors", `
	weights := func(members string) string {
		return compressed + `"config_groups": {"g": {"weights": {` + members + `}}}`
	}
	for members, want := range map[string]string{
		`"quant_method": "hqq"`:                                      `quant_method is "hqq"`,
		`"load_in_4bit": true`:                                       "rounded only when they are loaded",
		`"load_in_8bit": true, "llm_int8_has_fp16_weight": true`:     "llm_int8_has_fp16_weight",
		`"quant_method": 4`:                                          "quant_method is 4",
		`"colour": "red"`:                                            "quant_method is missing",
		`"quant_method": "fp8", "weight_block_size": [128]`:          "weight_block_size is [128]",
		`"quant_method": "fp8", "weight_scale_semantics": "inverse"`: "weight_scale_semantics",
		`"quant_algo": "NVFP4_AWQ"`:                                  "NVFP4_AWQ",

		`"quant_algo": "MIXED_PRECISION",
		"quantized_layers": {"a": {"quant_algo": "W4A16_AWQ"}}`: "quantized_layers.a.quant_algo",

		`"quant_method": "gptq"`:                                                              "bits is missing",
		`"quant_method": "gptq", "bits": 5`:                                                   "bits is 5",
		`"quant_method": "gptq", "bits": 4, "group_size": 0`:                                  "group_size is 0",
		`"quant_method": "gptq", "bits": 4, "desc_act": "yes"`:                                "desc_act",
		`"quant_method": "gptq", "bits": 4, "checkpoint_format": "marlin"`:                    "marlin",
		`"quant_method": "gptq", "bits": 4, "checkpoint_format": "gptq", "format": "gptq_v2"`: "keep the one",
		`"quant_method": "gptq", "bits": 4, "pack_dtype": "int16"`:                            "pack_dtype",
		`"quant_method": "gptq", "bits": 4, "rotation": "hadamard"`:                           "rotation",
		`"quant_method": "awq", "version": "gemv"`:                                            "gemv",
		`"quant_method": "awq", "bits": 8`:                                                    "bits is 8",
		`"quant_method": "awq", "zero_point": false`:                                          "zero_point",
		`"quant_method": "awq", "backend": "llm-awq"`:                                         "llm-awq",
		compressed + `"format": "marlin-24"`:                                                  "marlin-24",
		compressed + `"transform_config": {"config_groups": {"u": {"type": "hadamard"}}}`:     "transform_config",
		compressed + `"sparsity_config": {"format": "sparse-24-bitmask"}`:                     "sparsity_config",
		compressed + `"config_groups": {"W4A16": ["Linear"]}`:                                 "config_groups.W4A16",
		`"format": "dense", ` + weights(`"num_bits": 8`):                                      "dense",

		weights(`"num_bits": 6, "type": "float"`):      "config_groups.g.weights.num_bits is 6",
		weights(`"type": "codebook"`):                  "codebook",
		weights(`"type": "float", "symmetric": false`): "symmetric",
		weights(`"strategy": "group"`):                 "group_size is missing",
		weights(`"strategy": "token"`):                 "token",
		weights(`"dynamic": true`):                     "dynamic",
	} {
		_, err := NewFinder(nil, parse(t, "{"+members+"}"))
		wantError(t, err, "quantization_config", want)
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct{ config, tensor, want string }{
		{`null`, "a.weight", ""},
		{`{"quant_method": "mxfp4"}`, "a.weight", ""},
		{`{"quant_algo": "W4A16_NVFP4", "kv_cache_scheme": null}`, "a.weight", ""},
		{`{"quant_algo": "NVFP4"}`, "a.input_scale", ""},
		{`{"quant_method": "fp8"}`, "a.weight", ""},
		{`{"quant_method": "auto-round", "act_bits": 8}`, "a.weight", "activations"},
		{`{"quant_method": "compressed-tensors", "config_groups": {"g": {"weights": {"num_bits": 8},
			"output_activations": {"num_bits": 8}}}}`, "a.weight", "activations"},
		{`{"quant_method": "compressed-tensors", "config_groups": {"g": {"weights": {"num_bits": 8},
			"input_activations": {"strategy": "tensor", "dynamic": true}}}}`, "a.weight", "each token gets its own"},
		{`{"quant_method": "compressed-tensors", "config_groups": {"g": {"input_activations": {"num_bits": 8}}}}`,
			"a.weight", "activations"},
		{`{"quant_method": "compressed-tensors", "format": "dense", "kv_cache_scheme": {"num_bits": 8}}`, "a.weight",
			"KV cache"},
		{`null`, "a.input_scale", "activations"},
		{`null`, "self_attn.k_scale", "KV cache"},
	} {
		model := modeltest.New(t)
		model.Add(c.tensor, []int{1}, nil)
		got := finderOf(t, model, parse(t, c.config)).Warnings()
		if len(got) != min(len(c.want), 1) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%s with %s: got %q, want %q", c.config, c.tensor, got, c.want)
		}
	}
}
