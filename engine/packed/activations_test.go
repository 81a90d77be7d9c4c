package packed

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/kernels"
)

// tools/activation_fixtures.py writes what compressed-tensors and ModelOpt round some rows to.
func TestInputsAreRoundedAsByTheirLibraries(t *testing.T) {
	model := modeltest.LoadFolder(t, "testdata/activations")
	var cases []fixture
	if err := json.Unmarshal(model.Files["cases.json"], &cases); err != nil || len(cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			format, err := finderOf(t, model, c.Config).Input(c.Name)
			if err != nil || format.String() != c.Format {
				t.Fatalf("got %v and %v, want %s", format, err, c.Format)
			}
			quantiser, err := cpu.NewQuantiser(format)
			if err != nil {
				t.Fatal(err)
			}
			kernels.Each(func(tier kernels.Tier) {
				got := model.Values("input")
				for row := range slices.Chunk(got, model.Tensor("input").Shape[1]) {
					quantiser.Round(row)
				}
				for index, want := range model.Values(c.Name + ".expected") {
					// A scale's last bit depends on the order of its factors. Another code is off by 1/255 or more.
					if !(math.Abs(float64(got[index]-want)) <= 0x1p-21*math.Abs(float64(want))) {
						t.Fatalf("value %d under %s: got %v, want %v", index, tier, got[index], want)
					}
				}
			})
		})
	}
}

// withGroups is compressed-tensors' settings. It takes each group's targets, and then its input_activations.
func withGroups(parts ...string) string {
	groups := ""
	for pair := range slices.Chunk(parts, 2) {
		groups += fmt.Sprintf(`,"g%d": {"weights": {"num_bits": 8}, "targets": [%s], "input_activations": %s}`,
			len(groups), pair[0], pair[1])
	}
	return `{"quant_method": "compressed-tensors", "config_groups": {` + groups[1:] + `}}`
}

const (
	int8ByToken = `{"strategy": "token", "dynamic": true}`
	fp8ByToken  = `{"type": "float", "strategy": "token", "dynamic": true}`
)

func TestEachMatrixTakesItsOwnFormat(t *testing.T) {
	const query, expert = "model.layers.1.self_attn.q_proj", "model.layers.1.mlp.experts.3.up_proj"
	const mixed = `"quant_algo": "MIXED_PRECISION", "quantized_layers": {`
	model := modeltest.New(t)
	model.Add(query+".input_scale", []int{1}, nil)
	model.Add(expert+".input_scale", []int{1}, nil)
	for config, want := range map[string][2]string{
		`{"quant_method": "mxfp4"}`:                              {"unrounded", "unrounded"},
		`{"quant_method": "mxfp8"}`:                              {"MXFP8", "MXFP8"},
		`{"quant_method": "fp8"}`:                                {"FP8 by token", "FP8 by token"},
		`{"quant_method": "fp8", "activation_scheme": "static"}`: {"static FP8", "static FP8"},
		`{"quantization": {"quant_algo": "W4A16_NVFP4"}}`:        {"unrounded", "unrounded"},
		`{` + mixed + `"model.language_model.layers.1.self_attn.q_proj": {"quant_algo": "FP8"},
			"model.layers.1.mlp.experts": {"quant_algo": "W4A16_NVFP4"}}}`: {"static FP8", "unrounded"},
		`{"quant_method": "fp8", "weight_block_size": [128, 128], ` + mixed +
			`"layers.1.mlp.experts": {"quant_algo": "NVFP4"}}}`: {"FP8 by groups of 128", "NVFP4"},
		withGroups(`"Linear"`, fp8ByToken, `"re:.*experts"`, "null"):        {"FP8 by token", "unrounded"},
		withGroups(`"re:.*_proj$"`, fp8ByToken, `"`+query+`"`, int8ByToken): {"INT8 by token", "FP8 by token"},
		withGroups(`"Linear"`, fp8ByToken, `"re:layers"`, "null"):           {"FP8 by token", "FP8 by token"},
	} {
		finder := finderOf(t, model, parse(t, config))
		for index, stem := range []string{query, expert} {
			if got, err := finder.Input(stem); err != nil || got.String() != want[index] {
				t.Errorf("%s with %s: got %v and %v, want %s", stem, config, got, err, want[index])
			}
		}
	}
}

func TestInputsThatCannotBeRoundedAreNamed(t *testing.T) {
	model := modeltest.New(t)
	for stem, scale := range map[string]float32{"m": 1, "zero": 0, "negative": -1, "nan": float32(math.NaN())} {
		model.Add(stem+".input_scale", []int{1}, []float32{scale})
	}
	add(model, "bytes.input_scale", "U8", []byte{1}, 1)
	const static = `{"quant_algo": "FP8"}`
	one := func(input string) string { return withGroups(`"Linear"`, input) }
	for _, c := range []struct{ config, stem, want string }{
		{static, "absent", "absent.input_scale is missing"},
		{static, "zero", "a scale of 0"},
		{static, "negative", "-1, which is no scale"},
		{static, "nan", "NaN, which is no scale"},
		{static, "bytes", "not a few floats"},
		{`{"quant_algo": "MIXED_PRECISION"}`, "m", "quantized_layers does not list it"},
		{`{"quant_method": "fp8", "activation_scheme": "other"}`, "m", "activation_scheme"},
		{one(`{"num_bits": 4, "dynamic": true}`), "m", "input_activations.num_bits"},
		{one(`{"strategy": "token"}`), "m", "static scales are supported only"},
		{one(`{"strategy": "attn_head"}`), "m", "input_activations.strategy"},
		{one(`{"symmetric": false}`), "m", "m.input_zero_point is missing"},
		{one(`{"type": "float", "symmetric": false}`), "m", "input_activations.symmetric"},
		{withGroups(`"a"`, fp8ByToken, `"b"`, "null"), "m", "targets of none"},
		{withGroups(`"Linear"`, fp8ByToken, `"re:(?!a)"`, "null"), "m", "pattern that is not supported"},
	} {
		format, err := finderOf(t, model, parse(t, c.config)).Input(c.stem)
		if err == nil {
			_, err = cpu.NewQuantiser(format)
		}
		wantError(t, err, c.want)
	}
}

// The first covers -28 to 227 and the second -114 to 13.5, so together they need 341 in 255 steps.
func TestAsymmetricScalesShareTheirRanges(t *testing.T) {
	model := modeltest.New(t)
	model.Add("q_proj.input_scale", []int{1}, []float32{1})
	add(model, "q_proj.input_zero_point", "I8", []int8{-100}, 1)
	model.Add("k_proj.input_scale", []int{1}, []float32{0.5})
	add(model, "k_proj.input_zero_point", "I8", []int8{100}, 1)
	finder := finderOf(t, model, parse(t, withGroups(`"Linear"`, `{"symmetric": false}`)))
	query, _ := finder.Input("q_proj")
	if key, err := finder.Input("k_proj"); err != nil || key != query {
		t.Fatalf("got %#v, %#v and %v", query, key, err)
	}
	if scale, zero, err := query.Static.Read(); scale != 341.0/255 || zero != -43 || err != nil {
		t.Errorf("got the scale %v, the zero point %v and %v", scale, zero, err)
	}
}
