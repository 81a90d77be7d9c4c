package packed

import (
	"crypto/sha3"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/kernels/tiles"
)

// BenchmarkLoad reads a matrix of one of Kimi K3's experts from the system's cache, in the form that is multiplied.
func BenchmarkLoad(b *testing.B) {
	const rows, columns = 3072, 3584
	type part struct {
		name, kind string
		shape      []int
	}
	const stem = "experts.0.w1"
	for _, c := range []struct {
		name, config string
		parts        []part
	}{
		{"MXFP4", `null`, []part{{".weight_packed", "U8", []int{rows, columns / 2}},
			{".weight_scale", "U8", []int{rows, columns / 32}}}},
		{"NVFP4", `null`, []part{{".weight", "U8", []int{rows, columns / 2}},
			{".weight_scale", "F8_E4M3", []int{rows, columns / 16}},
			{".weight_scale_2", "F32", nil}}},
		{"FP8", `{"quant_method": "fp8"}`,
			[]part{{".weight", "F8_E4M3", []int{rows, columns}}, {".scale", "F32", []int{rows / 128, columns / 128}}}},
		{"INT4", `{"quant_method": "compressed-tensors",
			"config_groups": {"g": {"weights": {"num_bits": 4, "group_size": 32}}}}`,
			[]part{{".weight_packed", "I32", []int{rows, columns / 8}},
				{".weight_scale", "BF16", []int{rows, columns / 32}}}},
		{"GPTQ4", `{"quant_method": "gptq", "bits": 4}`, []part{{".qweight", "I32", []int{columns / 8, rows}},
			{".qzeros", "I32", []int{columns / 128, rows / 8}}, {".scales", "F16", []int{columns / 128, rows}}}},
		{"AWQ4", `{"quant_method": "awq"}`, []part{{".qweight", "I32", []int{columns, rows / 8}},
			{".qzeros", "I32", []int{columns / 128, rows / 8}}, {".scales", "F16", []int{columns / 128, rows}}}},
		{"SC-tier2", `null`, []part{{".idx_packed", "U8", []int{rows, columns / 4 * 9 / 8}},
			{".scales", "F8_E4M3", []int{rows, columns / 64}},
			{".u_svd", "BF16", []int{rows, 9}}, {".v_svd", "BF16", []int{9, columns}}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			model := modeltest.New(b)
			add(model, "expert_tiers", "U8", []byte{2}, 1)
			model.Add("sc_lut_tier2", []int{512, 4}, nil)
			model.Add("sc_qbasis_tier2", []int{64, 64}, nil)
			for index, p := range c.parts {
				size := max(1, map[string]int{"BF16": 2, "F16": 2, "F32": 4, "I32": 4}[p.kind])
				for _, extent := range p.shape {
					size *= extent
				}
				data := slices.Repeat([]byte{0x3c}, size) // an ordinary number in every type of scale
				if index == 0 {
					data = sha3.SumSHAKE128(nil, size)
				}
				add(model, stem+p.name, p.kind, data, p.shape...)
			}
			weights := open(b, model, parse(b, c.config), stem, rows, columns)
			var stage device.Stage
			stage.Band.Reset(weights.Kind(), columns)
			for b.Loop() {
				for row := 0; row < rows; row += tiles.StripRows {
					if err := weights.Load(&stage, 0, row, tiles.StripRows, weights.Kind().Integer()); err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(float64(b.N)*rows*columns/float64(b.Elapsed().Nanoseconds()), "Gweights/s")
		})
	}
}
