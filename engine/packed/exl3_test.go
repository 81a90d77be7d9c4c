package packed

import (
	"crypto/sha3"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/kernels"
)

// exl3Case is a line of testdata/exl3.json, which tools/exl3_fixtures.py writes.
type exl3Case struct {
	Name, Codebook string
	Bits           float64
	Shape          []int
	Signs          bool
	Samples        []float32
}

// fixture draws the case's tensors as that script does.
func (c exl3Case) fixture(t testing.TB) *fixture {
	model := modeltest.New(t)
	rows, columns := pieces(c.Shape[0], 128)*128, pieces(c.Shape[1], 128)*128
	draw := func(ending string, words int) []byte { return sha3.SumSHAKE128([]byte(c.Name+ending), 2*words) }
	words := int(16 * c.Bits)
	add(model, "m.trellis", "I16", draw(".trellis", rows*columns/256*words), columns/16, rows/16, words)
	for ending, size := range map[string]int{".su": columns, ".sv": rows} {
		if c.Signs {
			add(model, "m"+ending, "I16", draw(ending, size/16), size/16)
			continue
		}
		factors := draw(ending+"h", size)
		for index := 1; index < len(factors); index += 2 {
			factors[index] = factors[index]&^0x78 | 0x38
		}
		add(model, "m"+ending+"h", "F16", factors, size)
	}
	if multiplier, marked := map[string]uint32{"mcg": 0xcbac1fed, "mul1": 0x83dcd12d}[c.Codebook]; marked {
		add(model, "m."+c.Codebook, "I32", multiplier)
	}
	config := parse(t, `{"quant_method": "exl3", "version": "1.7.4", "bits": 3.05, "head_bits": 6,
		"calibration": {"rows": 250, "cols": 2048}, "out_scales": "always", "codebook": "mul1"}`)
	return &fixture{Name: c.Name, Config: config, model: model, shape: c.Shape}
}

func TestEXL3DecodesAsItsOwnCodeDoes(t *testing.T) {
	const stride = 683
	var cases []exl3Case
	text, err := os.ReadFile("testdata/exl3.json")
	if err != nil || json.Unmarshal(text, &cases) != nil || len(cases) != 29 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			f := c.fixture(t)
			weights := open(t, f.model, f.Config, "m", f.shape...)
			var size int
			for _, tensor := range f.model.Tensors {
				size += len(tensor.Data)
			}
			if weights.Format() != fmt.Sprint("EXL3-", c.Bits) || weights.Bytes() != int64(size) {
				t.Errorf("got %s of %d bytes, want %d", weights.Format(), weights.Bytes(), size)
			}
			kernels.Each(func(kernels.Tier) {
				got, err := decodeAll(weights, f.shape, 7, false)
				if err != nil || pieces(len(got), stride) != len(c.Samples) {
					t.Fatalf("%d weights: %v", len(got), err)
				}
				// Sums of 16,384 values differ by their order. Without the codebook's rounding they differ by 2e-4.
				for index, want := range c.Samples {
					if !(math.Abs(float64(got[index*stride]-want)) < 1e-5) {
						t.Fatalf("weight %d is %g, want %g", index*stride, got[index*stride], want)
					}
				}
			})
		})
	}
}

func TestEXL3Faults(t *testing.T) {
	fresh := func(codebook string, bits float64) *fixture {
		return exl3Case{Codebook: codebook, Bits: bits, Shape: []int{200, 128}}.fixture(t)
	}
	for _, name := range fresh("mcg", 2).model.Names() {
		for _, change := range []func(*modeltest.Tensor){
			func(x *modeltest.Tensor) { x.Shape, x.Data = append([]int{2}, x.Shape...), slices.Repeat(x.Data, 2) },
			func(x *modeltest.Tensor) { x.Shape, x.Data = []int{0, 0, 0}, nil },
			func(x *modeltest.Tensor) {
				x.Type = map[string]string{"I16": "U16", "F16": "I16", "I32": "F32"}[x.Type]
			},
		} {
			f := fresh("mcg", 2)
			change(f.model.Tensor(name))
			wantError(t, f.fault(t), `"`+name+`"`)
		}
	}
	for want, change := range map[string]func(*fixture){
		".suh or .su":        func(f *fixture) { f.model.Delete("m.suh") },
		"need [8 24 32]":     func(f *fixture) { f.shape = []int{257, 128} },
		"need [16 16 32]":    func(f *fixture) { f.shape = []int{200, 129} },
		"all experts":        func(f *fixture) { f.shape = []int{2, 100, 128} },
		"multiplier":         func(f *fixture) { f.model.Tensor("m.mcg").Data[0]++ },
		"same job":           func(f *fixture) { add(f.model, "m.mul1", "I32", uint32(0x83dcd12d)) },
		"format for tables":  func(f *fixture) { add(f.model, "m.signs", "I16", int16(0)) },
		"that says so; rest": func(f *fixture) { f.Config = nil },
	} {
		f := fresh("mcg", 2)
		change(f)
		wantError(t, f.fault(t), want)
	}
	for _, f := range []*fixture{fresh("mcg", 2.5), fresh("mul1", 4.5), fresh("mul1", 0.5), fresh("3inst", 9)} {
		wantError(t, f.fault(t), "1 to 8 bits")
	}
}

// The stage's memory is what the planner is told, whatever the number of rows.
func TestEXL3HoldsOneWindow(t *testing.T) {
	f := exl3Case{Bits: 4, Shape: []int{512, 256}}.fixture(t)
	weights := open(t, f.model, f.Config, "m", f.shape...)
	var stage device.Stage
	stage.Band.Reset(weights.Kind(), 256)
	allocations := testing.AllocsPerRun(1, func() {
		for row := 0; row < 512; row += 16 {
			if err := weights.Load(&stage, 0, row, 16, false); err != nil {
				t.Fatal(err)
			}
		}
	})
	held, _ := stage.Hold(weights, 384, 0, nil)
	used := cap(held) + cap(stage.Bytes(0)) + 4*cap(stage.Values(0))
	if stated := weights.(*exl3).HeldBytes(); allocations != 0 || used != stated {
		t.Errorf("%g allocations, and %d bytes where %d are stated", allocations, used, stated)
	}
}

func BenchmarkLoadEXL3(b *testing.B) {
	const rows, columns = 3072, 3584
	f := exl3Case{Codebook: "mul1", Bits: 3, Shape: []int{rows, columns}}.fixture(b)
	weights := open(b, f.model, f.Config, "m", rows, columns)
	var stage device.Stage
	stage.Band.Reset(weights.Kind(), columns)
	for b.Loop() {
		for row := 0; row < rows; row += 16 {
			if err := weights.Load(&stage, 0, row, 16, false); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(b.N)*rows*columns/float64(b.Elapsed().Nanoseconds()), "Gweights/s")
}
