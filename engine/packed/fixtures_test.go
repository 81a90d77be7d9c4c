package packed

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/kernels/tiles"
)

type object = map[string]any

// fixture is one matrix of testdata, which tools/packed_fixtures.py and the scripts like it write.
type fixture struct {
	Name, Library, Format string
	Group                 int
	Config                object

	model    *modeltest.Model // its tensors alone, under the stem "m"
	shape    []int
	expected []float32
}

func fixtures(t testing.TB) []*fixture {
	t.Helper()
	return slices.Concat(fixturesIn(t, "testdata"), fixturesIn(t, "testdata/mlx"),
		fixturesIn(t, "testdata/bitsandbytes"))
}

func fixturesIn(t testing.TB, folder string) (all []*fixture) {
	t.Helper()
	whole := modeltest.LoadFolder(t, folder)
	if err := json.Unmarshal(whole.Files["cases.json"], &all); err != nil {
		t.Fatal(err)
	}
	for _, f := range all {
		f.model = modeltest.New(t)
		f.shape = whole.Tensor(f.Name + ".expected").Shape
		f.expected = whole.Values(f.Name + ".expected")
		for _, tensor := range whole.Tensors {
			ending, found := strings.CutPrefix(tensor.Name, f.Name)
			if found && ending != ".expected" && (strings.HasPrefix(ending, ".") ||
				slices.Contains([]string{"", "_blocks", "_scales", "_scale_inv"}, ending)) {
				add(f.model, "m"+ending, tensor.Type, tensor.Data, tensor.Shape...)
			}
		}
	}
	return all
}

func named(t testing.TB, name string) *fixture {
	t.Helper()
	all := fixtures(t)
	return all[slices.IndexFunc(all, func(f *fixture) bool { return f.Name == name })]
}

// add appends a tensor whose data is a slice of numbers.
func add(model *modeltest.Model, name, kind string, values any, shape ...int) {
	data, err := binary.Append(nil, binary.LittleEndian, values)
	if err != nil {
		panic(err)
	}
	model.Tensors = append(model.Tensors, &modeltest.Tensor{
		Name: name, Type: kind, Shape: append([]int{}, shape...), Data: data,
	})
}

func parse(t testing.TB, text string) (config object) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		t.Fatal(err)
	}
	return config
}

func tensorsOf(t testing.TB, model *modeltest.Model) map[string]*container.Tensor {
	t.Helper()
	set, err := container.OpenSafetensors(os.DirFS(model.WriteFolder(1)), "model")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = set.Close() })
	return set.Tensors
}

func finderOf(t testing.TB, model *modeltest.Model, config object) *Finder {
	t.Helper()
	finder, err := NewFinder(tensorsOf(t, model), config)
	if err != nil {
		t.Fatal(err)
	}
	return finder
}

func open(t testing.TB, model *modeltest.Model, config object, stem string, shape ...int) Weights {
	t.Helper()
	finder := finderOf(t, model, config)
	if !finder.Has(stem) {
		t.Fatalf("%s is not found", stem)
	}
	weights, err := finder.Open(stem, shape)
	if err != nil {
		t.Fatal(err)
	}
	return weights
}

// decodeAll loads step rows at a time into the end of a band, and returns all the weights.
func decodeAll(weights Weights, shape []int, step int, integer bool) (values []float32, err error) {
	var stage device.Stage
	rows, columns, experts := shape[len(shape)-2], shape[len(shape)-1], 1
	if len(shape) == 3 {
		experts = shape[0]
	}
	var kind tiles.Kind // floats must not need the band's room for integers
	if integer {
		kind = weights.Kind()
	}
	stage.Band.Reset(kind, columns)
	for row := 0; row < experts*rows; {
		count := min(step, rows-row%rows)
		weights.Prefetch(row, count)
		if err := weights.Load(&stage, tiles.StripRows-count, row, count, integer); err != nil {
			return nil, err
		}
		for bandRow := tiles.StripRows - count; bandRow < tiles.StripRows; bandRow++ {
			if !integer {
				values = append(values, stage.Band.Floats(bandRow)...)
				continue
			}
			integers := stage.Band.Integers(bandRow)
			for column, code := range integers.Codes {
				value := float64(code) * float64(integers.Scales[column/kind.Group])
				if kind.HasMinimum {
					value -= float64(integers.Minimums[column/kind.Group])
				}
				values = append(values, float32(value))
			}
		}
		row += count
	}
	return values, nil
}

// check compares every form of the weights with what is wanted, to a relative tolerance.
func check(t testing.TB, weights Weights, shape []int, want []float32, tolerance float64) {
	t.Helper()
	for _, integer := range slices.Compact([]bool{false, weights.Kind().Integer()}) {
		for _, step := range []int{16, 7, 1} {
			got, err := decodeAll(weights, shape, step, integer)
			if err != nil || len(got) != len(want) {
				t.Fatalf("%d of %d weights: %v", len(got), len(want), err)
			}
			for index := range want {
				a, b := float64(got[index]), float64(want[index])
				if a != b && (!math.IsNaN(a) || !math.IsNaN(b)) &&
					(math.IsInf(b, 0) || !(math.Abs(a-b) <= tolerance*math.Abs(b))) {
					t.Fatalf("weight %d is %g, want %g (%d rows at a time, integer %t)",
						index, got[index], want[index], step, integer)
				}
			}
		}
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}
