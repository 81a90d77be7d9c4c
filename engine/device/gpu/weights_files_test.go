//go:build gpu

package gpu

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/view"
	"github.com/moeval/moeval/evals/evalstest"
)

// These tests take their matrices from files.

func given(matrix *device.Matrix) func(*trial) *device.Matrix {
	return func(*trial) *device.Matrix { return matrix }
}

func networkAt(t *testing.T, path string) *blocks.Network {
	models, err := engine.Open(t.Context(), path, nil, llm.Options{})
	evalstest.Must(t, err)
	t.Cleanup(func() { evalstest.Must(t, models.Close()) })
	return models.Models[0].Network
}

// allCrossAsStored leaves out the vectors, which are converted as they are read.
func allCrossAsStored(t *testing.T, network *blocks.Network) {
	matrices := slices.DeleteFunc(network.Matrices(), func(m *device.Matrix) bool { return m.Role == device.Vector })
	traffic := passes(t, cramped, check{name: t.Name(), run: func(t *trial) {
		for _, matrix := range matrices {
			t.keepDecoded(band{matrix, 0, matrix.Rows})
		}
	}}).Traffic()
	want := map[string]int64{}
	for _, matrix := range matrices {
		want[matrix.Name] += matrix.Bytes
	}
	for name, bytes := range want {
		if traffic.Matrices[name] != bytes {
			t.Errorf("%s has %d bytes, and %d crossed", name, bytes, traffic.Matrices[name])
		}
	}
}

func TestModelsCrossAsStored(t *testing.T) {
	for name, model := range map[string][2]string{
		"permuted queries":   {"llama", "ref.gguf"},
		"interleaved gates":  {"qwen3_5_moe_text", "ref"},
		"transposed experts": {"llama4_text", "ref"},
		"interleaved MXFP4":  {"gpt_oss", "ref"},
	} {
		t.Run(name, func(t *testing.T) { allCrossAsStored(t, networkAt(t, modeltest.Oracle(t, model[0], model[1]))) })
	}
}

func TestViewsCrossEncoded(t *testing.T) {
	for _, name := range []string{"quant:Q4_0", "quant:MXFP4,experts"} {
		network := networkAt(t, modeltest.Oracle(t, "mixtral", "ref.gguf"))
		views, err := view.Parse(name)
		evalstest.Must(t, err)
		_, err = views[0].Apply(network, view.Evidence{})
		evalstest.Must(t, err)
		allCrossAsStored(t, network)
	}
}

func TestGGUFsSeparateScalesAreApplied(t *testing.T) {
	const stem = "blk.0.ffn_up_exps"
	model := modeltest.GGUF(t, "mixtral")
	stack := model.Tensor(stem + ".weight")
	experts, weights := stack.Shape[0], stack.Shape[1]*stack.Shape[2]
	draws := trial{rand: rand.New(rand.NewPCG(3, 4))}
	stack.Type, stack.Data = "NVFP4", draws.anyBytes(experts*weights/64*36)
	model.Add(stem+".scale", []int{experts}, draws.normal(experts, 1))
	allCrossAsStored(t, networkAt(t, model.Write()))
}

func TestSafetensorsCrossPacked(t *testing.T) {
	packed := []string{"FP8", "FP8-E5M2", "MXFP8", "MXFP4", "NVFP4"}
	model := modeltest.LoadFolder(t, "../../packed/testdata")
	var cases []struct {
		Name, Format string
		Config       map[string]any
	}
	evalstest.Must(t, json.Unmarshal(model.Files["cases.json"], &cases))
	for _, c := range cases {
		if !slices.Contains(packed, c.Format) && c.Name != "nvfp4_e5m3" && c.Name != "mxint4" && c.Name != "int4" {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			model.Config = map[string]any{"model_type": "llama", "quantization_config": c.Config}
			shape := model.Tensor(c.Name + ".expected").Shape
			rows, columns := shape[len(shape)-2], shape[len(shape)-1]
			lastSlab := len(model.Values(c.Name+".expected"))/columns - rows
			stored := storedIn(t, model.WriteFolder(1), c.Name, shape)
			whole := stored.Part(rows, checkpoint.From(lastSlab)).Weights
			matrices := []*device.Matrix{
				whole,
				stored.Part(rows-1, checkpoint.From(lastSlab+1)).Weights,
				stored.Part(rows/2, checkpoint.Interleaved(1, 1, 2)).Weights,
				stored.Part(rows, checkpoint.Unpaired(rows, rows)).Weights,
			}
			for _, matrix := range matrices {
				if canDecode(device.EncodingOf(matrix.Source), columns) != slices.Contains(packed, c.Format) {
					t.Errorf("its encoding is %+v", device.EncodingOf(matrix.Source))
				}
			}
			passes(t, cramped, check{name: c.Name, run: func(t *trial) {
				for _, matrix := range matrices {
					t.keepDecoded(band{matrix, 0, matrix.Rows}, band{matrix, 1, matrix.Rows - 1})
				}
			}})
			if c.Format == "NVFP4" {
				whole.Bytes -= 4 // the global scale crosses in a table
			}
			if slices.Contains(packed, c.Format) {
				crossesAsStored(t, cramped, given(whole))
			}
		})
	}
}

func storedIn(t *testing.T, path, stem string, shape []int) checkpoint.Stored {
	set, err := container.OpenSafetensors(os.DirFS(path), "model")
	evalstest.Must(t, err)
	t.Cleanup(func() { evalstest.Must(t, set.Close()) })
	opened, err := checkpoint.FromFolder("model", os.DirFS(path), set)
	evalstest.Must(t, err)
	stored := opened.Top().Stored(device.Projection, checkpoint.Named("/"+stem, ""), shape...)
	if opened.Failed() {
		t.Fatalf("%s cannot be opened", stem)
	}
	return stored
}
