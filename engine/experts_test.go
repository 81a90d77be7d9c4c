package engine_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
)

const hidden = 64

func transpose(values []float32, columns int) (turned []float32) {
	for column := range columns {
		for index := column; index < len(values); index += columns {
			turned = append(turned, values[index])
		}
	}
	return turned
}

// expertsOf makes eight experts of a width for a layer, from the weights of the qwen3_moe oracle.
func expertsOf(source *modeltest.Model, layer, width int, kind string) (experts [][]float32) {
	for expert := range 8 {
		var values []float32
		for offset := range 2 {
			name := fmt.Sprintf("model.layers.%d.mlp.experts.%d.%s_proj.weight", (layer+offset)%4, expert, kind)
			values = append(values, source.Values(name)...)
		}
		experts = append(experts, values[:width*hidden])
	}
	return experts
}

// layOut writes that model with its experts stored in one of the layouts.
func layOut(t *testing.T, layout string, width int) string {
	source, model := modeltest.Folder(t, "qwen3_moe"), modeltest.Folder(t, "qwen3_moe")
	model.Config["moe_intermediate_size"] = width
	if layout[:4] == "GGUF" {
		model = modeltest.GGUF(t, "qwen3_moe")
		model.Metadata["qwen3moe.expert_feed_forward_length"] = uint32(width)
	}
	for layer := range 4 {
		folder, gguf := fmt.Sprintf("model.layers.%d.mlp.experts.", layer), fmt.Sprintf("blk.%d.ffn_", layer)
		for _, prefix := range []string{folder, gguf + "gate_exps", gguf + "up_exps", gguf + "down_exps"} {
			model.DeleteUnder(prefix)
		}
		matrices := map[string][][]float32{}
		for _, kind := range []string{"gate", "up", "down"} {
			matrices[kind] = expertsOf(source, layer, width, kind)
		}
		if layout == "fused" || layout == "transposed" || layout == "GGUF joined" {
			for expert := range 8 {
				fused := slices.Concat(matrices["gate"][expert], matrices["up"][expert])
				matrices["gate_up"] = append(matrices["gate_up"], fused)
			}
			delete(matrices, "gate")
			delete(matrices, "up")
		}
		for kind, experts := range matrices {
			columns := hidden
			if kind == "down" {
				columns = width
			}
			rows := len(experts[0]) / columns
			for expert, values := range experts {
				switch layout {
				case "single":
					model.Add(fmt.Sprintf("%s%d.%s_proj.weight", folder, expert, kind), []int{rows, columns}, values)
				case "GGUF single":
					model.Add(fmt.Sprintf("%s%s.%d.weight", gguf, kind, expert), []int{rows, columns}, values)
				case "transposed":
					experts[expert] = transpose(values, columns)
				}
			}
			switch all := slices.Concat(experts...); layout {
			case "stacked", "fused":
				model.Add(folder+kind+"_proj", []int{8, rows, columns}, all)
			case "transposed":
				model.Encode(model.Add(folder+kind+"_proj", []int{8, columns, rows}, all).Name, "BF16")
			case "GGUF stacked", "GGUF joined":
				model.Add(gguf+kind+"_exps.weight", []int{8, rows, columns}, all)
			}
		}
	}
	return model.Write()
}

// At a width of 32 the fused tensor has the same shape when transposed, and at 64 the down tensor has. At 40
// neither has, and the rows fill no whole block or tile.
func TestExpertLayouts(t *testing.T) {
	for _, width := range []int{32, 64, 40} {
		t.Run(fmt.Sprint("width ", width), func(t *testing.T) {
			single := layOut(t, "single", width)
			if width == 32 {
				allZero(t, modeltest.Oracle(t, "qwen3_moe", "ref"), single)
			}
			transposed, gguf := layOut(t, "transposed", width), layOut(t, "GGUF stacked", width)
			allZero(t, single, layOut(t, "stacked", width), layOut(t, "fused", width), transposed)
			allZero(t, gguf, layOut(t, "GGUF joined", width), layOut(t, "GGUF single", width))
			evalstest.Close(t, briefKLD(t, single, gguf), 1e-8)

			// Blocks run along a matrix's rows, however it is stored.
			settings := evalstest.Brief(t, single, "quant:Q4_0")
			settings.Precision = task.Fast
			want := evalstest.KLD(t, settings)
			settings.Ref = transposed
			evalstest.Identical(t, "rounding transposed experts", evalstest.KLD(t, settings), want)
		})
	}
}

// keepExperts leaves a GGUF layer with the given experts, in that order.
func keepExperts(model *modeltest.Model, layer int, experts ...int) {
	for _, name := range []string{"gate_inp", "gate_exps", "up_exps", "down_exps"} {
		model.Pick(fmt.Sprintf("blk.%d.ffn_%s.weight", layer, name), experts)
	}
}

func TestRenumberedExperts(t *testing.T) {
	for _, architecture := range []string{"mixtral", "olmoe"} {
		for _, format := range []string{"BF16", "Q8_0"} {
			model := modeltest.GGUF(t, architecture)
			model.EncodeMatrices(format)
			ref := model.Write()
			for layer := range 4 {
				keepExperts(model, layer, 5, 2, 7, 0, 3, 6, 1, 4)
			}
			settings := evalstest.Settings(t, ref, model.Write(), ref)
			for _, precision := range []string{task.Fast, task.Exact} {
				settings.Precision = precision
				folders := evalstest.All(t, settings)
				evalstest.Close(t, folders[0], 1e-8)
				// Only a tie between two experts' counts lets their numbers decide a tier.
				got, want := folders[0].Document.KLD.Tiers, folders[1].Document.KLD.Tiers
				if gap := got.HotWarm - want.HotWarm; max(gap, -gap) > 1 || got.ChanceHotWarm != want.ChanceHotWarm {
					t.Errorf("%s in %s: the tiers are %+v, and were %+v", architecture, format, got, want)
				}
			}
		}
	}
}

func TestExpertCountsByLayer(t *testing.T) {
	pruned, masked := modeltest.GGUF(t, "mixtral"), modeltest.GGUF(t, "mixtral")
	keepExperts(pruned, 1, 0, 2, 3, 5, 7)
	keepExperts(pruned, 2, 6, 1, 4)
	path := pruned.Write()
	var counts []int
	for _, layer := range inspect(t, path).Layers {
		counts = append(counts, layer.Experts)
	}
	if !reflect.DeepEqual(counts, []int{8, 5, 3, 8}) {
		t.Errorf("got %v experts", counts)
	}
	block := evalstest.KLD(t, evalstest.Settings(t, modeltest.Oracle(t, "mixtral", "ref"), path))
	evalstest.Warned(t, block, "say 8 experts", "layer 1 has 5")
	layers := block.Document.KLD.Layers
	// Of 5 experts, 1 is hot and 2 are warm; of 3, none is hot and 1 is warm.
	if *layers[0].MoECos < 1-1e-9 || *layers[1].MoECos > 0.9 || layers[1].Tiers.ChanceHotWarm != 60 ||
		layers[2].Tiers.HotWarm != 100.0/3 {
		t.Errorf("got the layers %+v", layers)
	}

	// With top-1 routing, a second copy of an expert is never chosen, so the copies may fill a layer up to 8.
	keepExperts(masked, 1, 0, 2, 3, 5, 7, 0, 2, 3)
	keepExperts(masked, 2, 6, 1, 4, 6, 6, 1, 1, 4)
	pruned.Metadata["llama.expert_used_count"], masked.Metadata["llama.expert_used_count"] = uint32(1), uint32(1)
	allZero(t, masked.Write(), pruned.Write())

	pruned.Metadata["llama.expert_used_count"] = uint32(4)
	evalstest.Refused(t, evalstest.Brief(t, pruned.Write(), "quant:Q8_0"), "layer 2 has 3 experts",
		"llama.expert_used_count")
	for _, name := range []string{"gate_inp", "gate_exps", "down_exps"} {
		model := modeltest.GGUF(t, "mixtral")
		model.Pick("blk.1.ffn_"+name+".weight", []int{0, 1, 2, 3, 4})
		evalstest.Refused(t, evalstest.Brief(t, model.Write(), "quant:Q8_0"), "blk.1.ffn_", "5", "8")
	}
}
