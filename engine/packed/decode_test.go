package packed

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/kernels"
	"github.com/moeval/moeval/kernels/formats"
)

var nan = float32(math.NaN())

func TestDecodesAsTheLibrariesDo(t *testing.T) {
	for _, f := range fixtures(t) {
		t.Run(f.Name, func(t *testing.T) {
			weights := open(t, f.model, f.Config, "m", f.shape...)
			if weights.Format() != f.Format || weights.Kind().Group != f.Group {
				t.Errorf("got %s with %+v, want %s with groups of %d",
					weights.Format(), weights.Kind(), f.Format, f.Group)
			}
			// In these the library has the same factors in another order, or divides where we multiply.
			tolerance := 0.0
			if slices.Contains([]string{"nvfp4", "mlx_nvfp4_global", "llm_int8"}, f.Name) {
				tolerance = 0x1p-22
			}
			kernels.Each(func(kernels.Tier) { check(t, weights, f.shape, f.expected, tolerance) })

			var names []string
			var size int64
			for _, tensor := range weights.Tensors() {
				names = append(names, tensor.Name)
				if tensor.Name != "m.input_scale" {
					size += tensor.Bytes
				}
			}
			slices.Sort(names)
			if !slices.Equal(names, f.model.Names()) || weights.Bytes() != size {
				t.Errorf("uses %v and %d bytes, want %v and %d", names, weights.Bytes(), f.model.Names(), size)
			}
		})
	}
}

// Repeating the rows gives many windows, a short last one, and lines too long to be read whole.
func TestWideTransposedMatrices(t *testing.T) {
	for name, copies := range map[string]int{"gptq3": 71, "gptq4": 9, "gptq4_reordered": 35, "gptq4_borrow": 261,
		"awq": 345} {
		f := named(t, name)
		for _, tensor := range f.model.Tensors {
			if len(tensor.Shape) == 2 {
				var data []byte
				for line := range slices.Chunk(tensor.Data, len(tensor.Data)/tensor.Shape[0]) {
					data = append(data, bytes.Repeat(line, copies)...)
				}
				tensor.Data, tensor.Shape[1] = data, copies*tensor.Shape[1]
			}
		}
		f.shape[0] *= copies
		weights, want := open(t, f.model, f.Config, "m", f.shape...), slices.Repeat(f.expected, copies)
		check(t, weights, f.shape, want, 0)
		var group sync.WaitGroup
		for range 2 {
			group.Go(func() {
				if got, err := decodeAll(weights, f.shape, 16, false); err != nil || !slices.Equal(got, want) {
					t.Errorf("%s differs when two threads read it: %v", name, err)
				}
			})
		}
		group.Wait()
	}
}

// The second expert is the first with its scales doubled.
func TestStacksOfIntegers(t *testing.T) {
	f := named(t, "int4_zeros")
	f.model.Delete("m.weight_shape")
	scales := f.model.Values("m.weight_scale")
	for _, tensor := range f.model.Tensors {
		tensor.Shape, tensor.Data = append([]int{2}, tensor.Shape...), bytes.Repeat(tensor.Data, 2)
	}
	withDouble := func(values []float32) []float32 {
		for _, value := range values {
			values = append(values, 2*value)
		}
		return values
	}
	f.model.SetValues("m.weight_scale", withDouble(scales))
	shape := append([]int{2}, f.shape...)
	check(t, open(t, f.model, f.Config, "m", shape...), shape, withDouble(f.expected), 0)
}

// Blocks of 128 leave 2 rows and 72 columns over. Blocks worked out from the shapes would be 65 × 100.
func TestPartialFP8Blocks(t *testing.T) {
	const rows, columns = 130, 200
	codes, values := []byte{0x38, 0xc0, 0x7e, 0x01, 0x2c, 0x00, 0xb4}, []float32{1, -2, 448, 1.0 / 512, 0.375, 0, -0.75}
	grid := [2][2]float32{{0.5, 4}, {0.125, 2}}
	var data []byte
	var want []float32
	for index := range rows * columns {
		data = append(data, codes[index%7])
		want = append(want, values[index%7]*grid[index/columns/128][index%columns/128])
	}
	for _, name := range []string{"m.weight_scale_inv", "m.weight_scale", "m.scale"} {
		for kind, scales := range map[string]any{
			"F32": []float32{0.5, 4, 0.125, 2}, "BF16": []uint16{0x3f00, 0x4080, 0x3e00, 0x4000},
			"F8_E8M0": []byte{126, 129, 124, 128}, "U8": []byte{126, 129, 124, 128},
		} {
			model := modeltest.New(t)
			add(model, "m.weight", "F8_E4M3", data, rows, columns)
			add(model, name, kind, scales, 2, 2)
			config := parse(t, `{"quant_method": "fp8", "weight_block_size": [128, 128]}`)
			check(t, open(t, model, config, "m", rows, columns), []int{rows, columns}, want, 0)
		}
	}
}

func TestNVFP4ConventionsAgree(t *testing.T) {
	e2m1 := []float32{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6}
	scaleCodes := []byte{0x7e, 0x38, 0x40, 0x30, 0x76, 0x44, 0x08, 0x01}
	scales := []float32{448, 1, 2, 0.5, 224, 3, 1.0 / 64, 1.0 / 512}
	adjacent := bytes.Repeat([]byte{0x10, 0x32, 0x54, 0x76, 0x98, 0xba, 0xdc, 0xfe}, 8)
	var want []float32
	for index := range 128 {
		want = append(want, e2m1[index%16]*scales[index/16]/3584)
	}
	model := modeltest.New(t)
	add(model, "opt.weight", "U8", adjacent, 2, 32)
	add(model, "opt.weight_scale", "F8_E4M3", scaleCodes, 2, 4)
	add(model, "opt.weight_scale_2", "F32", []float32{1.0 / 3584})
	add(model, "packed.weight_packed", "U8", adjacent, 2, 32)
	add(model, "packed.weight_scale", "F8_E4M3", scaleCodes, 2, 4)
	add(model, "packed.weight_global_scale", "F32", []float32{3584}, 1)
	add(model, "stack.weight", "U8", adjacent, 2, 1, 32)
	add(model, "stack.weight_scale", "F8_E4M3", scaleCodes, 2, 1, 4)
	add(model, "stack.weight_scale_2", "F32", []float32{1.0 / 3584, 8.0 / 3584}, 2)
	model.Add("plain.weight", []int{2, 64}, nil)
	for _, stem := range []string{"opt", "packed"} {
		check(t, open(t, model, nil, stem, 2, 64), []int{2, 64}, want, 0x1p-22)
	}

	// GGUF pairs weight j with weight j+8, and keeps the global scale apart.
	groups := bytes.Repeat([]byte{0x80, 0x91, 0xa2, 0xb3, 0xc4, 0xd5, 0xe6, 0xf7}, 4)
	ggml, _ := formats.ByName("NVFP4")
	fromGGUF := make([]float32, 128)
	ggml.Decode(fromGGUF, slices.Concat(scaleCodes[:4], groups, scaleCodes[4:], groups))
	for index := range fromGGUF {
		fromGGUF[index] /= 3584
	}
	check(t, open(t, model, nil, "opt", 2, 64), []int{2, 64}, fromGGUF, 0x1p-22)

	for index := 64; index < 128; index++ {
		want[index] *= 8
	}
	check(t, open(t, model, nil, "stack", 2, 1, 64), []int{2, 1, 64}, want, 0x1p-22)
	if finder := finderOf(t, model, nil); finder.Has("plain") || finder.Has("absent") {
		t.Error("a plain or absent matrix is taken as quantised")
	}
}

func TestNaNScalesGiveNaNs(t *testing.T) {
	for _, c := range []struct {
		name, tensor string
		nan          []byte
		weights      int
	}{
		{"mxfp4", "m.weight_scale", []byte{0xff}, 32},
		{"mxfp4_gpt_oss", "m_scales", []byte{0xff}, 32},
		{"mxfp8", "m.weight_scale", []byte{0xff}, 32},
		{"nvfp4_modelopt", "m.weight_scale", []byte{0x7f}, 16},
		{"nvfp4_modelopt", "m.weight_scale", []byte{0xff}, 16},
		{"nvfp4_modelopt", "m.weight_scale_2", []byte{0, 0, 0xc0, 0x7f}, 18 * 96},
		{"int4_zeros", "m.weight_scale", []byte{0xc0, 0x7f}, 64},
		{"gptq8", "m.scales", []byte{0, 0x7e}, 32},
		{"awq", "m.scales", []byte{0, 0x7e}, 32},
	} {
		f := named(t, c.name)
		copy(f.model.Tensor(c.tensor).Data, c.nan)
		fill(f.expected, 0, c.weights, nan)
		weights := open(t, f.model, f.Config, "m", f.shape...)
		kernels.Each(func(kernels.Tier) { check(t, weights, f.shape, f.expected, 0) })
	}
}

func TestOtherSpellingsOfTheSameWeights(t *testing.T) {
	const mixed = `{"quant_method": "compressed-tensors", "format": "mixed-precision", "config_groups": {
		"a": {"weights": {"num_bits": 8, "strategy": "channel", "symmetric": false}},
		"b": {"weights": {"num_bits": 4, "group_size": 32}},
		"c": {"weights": {"num_bits": 4, "group_size": 128, "symmetric": false}}, "d": {"weights": null}},
		"transform_config": {}, "sparsity_config": {"format": "dense", "sparsity_structure": "2:4"}}`
	for index, c := range []struct {
		name, config string
		change       func(*modeltest.Model)
	}{
		{"int4", mixed, nil},
		{"int4", "", func(m *modeltest.Model) { add(m, "m.weight_g_idx", "I32", slices.Repeat([]int32{-1}, 96), 96) }},
		{"int4", "", func(m *modeltest.Model) { add(m, "m.weight_zero_point", "I8", make([]int8, 54), 18, 3) }},
		{"fp8_channel", "null", func(m *modeltest.Model) { m.Tensor("m.weight_scale").Shape = []int{18} }},
		{"fp8_block", "", func(m *modeltest.Model) { m.Tensor("m.weight_scale_inv").Shape = []int{5, 1, 2, 1} }},
		{"mxfp8", `{"quant_method": "mxfp8", "weight_block_size": [1, 32]}`, nil},
		{"mxfp8", "null", nil},
		{"nvfp4_modelopt", `{"quantization": {"quant_algo": "NVFP4"}}`, nil},
		{"gptq8", `{"quant_method": "gptq", "bits": 4,
			"dynamic": {"+:m": {"bits": 8, "group_size": 32}, "-:head": {}}}`, nil},
		{"gptq4", "", func(m *modeltest.Model) { m.Delete("m.g_idx") }},
		{"gptq4_v2", `{"quant_method": "gptq", "bits": 4, "group_size": 16, "format": "gptq_v2"}`, nil},
		{"awq", `{"quant_method": "awq", "w_bit": 4, "q_group_size": 32, "version": "GEMM"}`, nil},
	} {
		t.Run(fmt.Sprint(index, c.name), func(t *testing.T) {
			f := named(t, c.name)
			if c.config != "" {
				f.Config = parse(t, c.config)
			}
			if c.change != nil {
				c.change(f.model)
			}
			check(t, open(t, f.model, f.Config, "m", f.shape...), f.shape, f.expected, 0)
		})
	}
}

func TestLoadAllocatesNothing(t *testing.T) {
	all := append(fixtures(t), &fixture{Name: "strata", model: strataModel(t), shape: []int{2, 128}})
	for _, f := range all {
		stem := "m"
		if f.Name == "strata" {
			stem = strataStem
		}
		pair := []Weights{open(t, f.model, f.Config, stem, f.shape...), open(t, f.model, f.Config, stem, f.shape...)}
		var stage device.Stage
		stage.Band.Reset(pair[0].Kind(), f.shape[len(f.shape)-1])
		allocations := testing.AllocsPerRun(3, func() {
			// Changing matrices makes the stage let go of what it holds.
			for index, weights := range pair {
				if err := weights.Load(&stage, 0, 0, 2, index == 1 && weights.Kind().Integer()); err != nil {
					t.Fatal(err)
				}
			}
		})
		if allocations != 0 {
			t.Errorf("%s: %g allocations", f.Name, allocations)
		}
	}
}
