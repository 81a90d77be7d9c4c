package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
)

// repacking stores the rows of a plain type in one of ik_llama.cpp's that holds the same weights.
type repacking struct {
	name, id, plain string
	rows            int
	bundle          func(rows [][]byte) []byte
}

const q8Bytes = 34 // of a block of Q8_0

var repackings = []repacking{
	{"Q8_KV", "151", "Q8_0", 1, func(rows [][]byte) []byte {
		return slices.Concat(rowScale, make([]byte, 4), codesOf(rows[0]))
	}},
	{"Q8_KV_R8", "398", "Q8_0", 8, func(rows [][]byte) []byte {
		var codes [][]byte
		for _, row := range rows {
			codes = append(codes, codesOf(row))
		}
		return append(slices.Repeat(rowScale, 8), inTurn(codes, 0, len(codes[0]), 4)...)
	}},
	{"Q8_0_R8", "208", "Q8_0", 8, func(rows [][]byte) (bundle []byte) {
		for block := 0; block < len(rows[0]); block += q8Bytes {
			bundle = slices.Concat(bundle, inTurn(rows, block, block+2, 2), inTurn(rows, block+2, block+q8Bytes, 4))
		}
		return bundle
	}},
	{"BF16_R16", "230", "BF16", 16, func(rows [][]byte) []byte { return inTurn(rows, 0, len(rows[0]), 4) }},
}

// Every block of Q8_0 is given the scale 2^-9, so that a row's scale can stand for it.
var blockScale, rowScale = []byte{0, 0x18}, []byte{0, 0, 0, 0x3b}

func codesOf(row []byte) (codes []byte) {
	for block := range slices.Chunk(row, q8Bytes) {
		codes = append(codes, block[2:]...)
	}
	return codes
}

// inTurn interleaves the bytes from start to end of all rows, size at a time.
func inTurn(rows [][]byte, start, end, size int) (lines []byte) {
	for at := start; at < end; at += size {
		for _, row := range rows {
			lines = append(lines, row[at:at+size]...)
		}
	}
	return lines
}

// write returns the paths of the model in the plain type and repacked, and the bytes of the repacked tensors.
func (r repacking) write(model *modeltest.Model, chosen func(name string) bool) (plain, repacked string, bytes int64) {
	var tensors []*modeltest.Tensor
	for _, tensor := range model.Tensors {
		rank := len(tensor.Shape)
		if rank < 2 || tensor.Shape[rank-1]%32 != 0 || tensor.Shape[rank-2]%r.rows != 0 || !chosen(tensor.Name) {
			continue
		}
		tensors = append(tensors, tensor)
		model.Encode(tensor.Name, r.plain)
		for block := 0; r.plain == "Q8_0" && block < len(tensor.Data); block += q8Bytes {
			copy(tensor.Data[block:], blockScale)
		}
	}
	plain = model.Write()
	for _, tensor := range tensors {
		count := len(model.Values(tensor.Name)) / tensor.Shape[len(tensor.Shape)-1]
		rows := slices.Collect(slices.Chunk(tensor.Data, len(tensor.Data)/count))
		tensor.Type, tensor.Data = r.id, nil
		for bundle := range slices.Chunk(rows, r.rows) {
			tensor.Data = append(tensor.Data, r.bundle(bundle)...)
		}
		bytes += int64(len(tensor.Data))
	}
	return plain, model.Write(), bytes
}

func isQuantised(name string) bool {
	return strings.HasSuffix(name, ".weight") && !strings.Contains(name, "ffn_gate_inp")
}

// Between them, these families reorder rows, take some of them, transpose them, and stack experts.
func TestRowTypesScoreAsThePlainOnes(t *testing.T) {
	for _, family := range []string{"mixtral", "qwen3_next", "deepseek_v3"} {
		for _, r := range repackings {
			t.Run(family+" "+r.name, func(t *testing.T) {
				plain, repacked, _ := r.write(modeltest.GGUF(t, family), isQuantised)
				for _, precision := range []string{task.Exact, task.Fast} {
					settings := evalstest.Brief(t, modeltest.Oracle(t, family, "ref"), plain, repacked)
					settings.Context, settings.Precision = 32, precision
					folders := evalstest.All(t, settings)
					if !slices.Equal(folders[0].Tokens, folders[1].Tokens) {
						t.Errorf("under %s the KLD is %v, and in %s %v", precision,
							folders[1].Document.KLD.MeanKLD, r.plain, folders[0].Document.KLD.MeanKLD)
					}
				}
				checkDecoding(t, repacked)
			})
		}
	}
}

func TestInspectCountsRowScales(t *testing.T) {
	for _, r := range repackings {
		_, repacked, bytes := r.write(modeltest.GGUF(t, "mixtral"), isQuantised)
		if largest := inspect(t, repacked).Formats[0]; largest.Name != r.name || largest.Bytes != bytes {
			t.Errorf("found %+v, want %d bytes of %s", largest, bytes, r.name)
		}
	}
}

func TestWritingCutsRowTypesOrRefuses(t *testing.T) {
	for _, r := range repackings {
		t.Run(r.name, func(t *testing.T) {
			_, repacked, _ := r.write(modeltest.GGUF(t, "mixtral"), isQuantised)
			scoresAsItsView(t, repacked, "prune:5,random")

			_, routers, bytes := r.write(modeltest.GGUF(t, "mixtral"), func(name string) bool {
				return !isQuantised(name)
			})
			if r.rows == 1 {
				scoresAsItsView(t, routers, "prune:5,random")
			} else if bytes > 0 { // eight experts do not fill a bundle of 16
				refusal := fmt.Sprint(openGroup(t, routers, "prune:5").CheckWrite(1, t.TempDir()))
				evalstest.Contains(t, refusal, "ffn_gate_inp.weight", r.name, "cannot be cut")
			}
		})
	}
}

func TestExtraOutputHeadIsSkipped(t *testing.T) {
	model := modeltest.GGUF(t, "qwen3")
	plain := model.Write()
	model.Add("output_extra.weight", model.Tensor("token_embd.weight").Shape, nil)
	skips(t, model.Write(), "draft head")
	allZero(t, plain, model.Write())
}

// ik_llama.cpp's converter also describes the heads in the usual keys.
func TestLatentHeadsMayBeOneMatrix(t *testing.T) {
	model, joined := modeltest.GGUF(t, "deepseek_v3"), 0
	plain := model.Write()
	for _, tensor := range model.Tensors {
		if strings.Contains(tensor.Name, "attn_k_b") || strings.Contains(tensor.Name, "attn_v_b") {
			tensor.Shape = []int{tensor.Shape[0] * tensor.Shape[1], tensor.Shape[2]}
			joined++
		}
	}
	if joined == 0 {
		t.Fatal("the oracle has no such tensors")
	}
	for _, key := range []string{"deepseek2.attention.key_length", "deepseek2.attention.value_length"} {
		model.Metadata[key] = model.Metadata[key+"_mla"]
		delete(model.Metadata, key+"_mla")
	}
	model.Metadata["deepseek2.attention.head_count_kv"] = model.Metadata["deepseek2.attention.head_count"]
	allZero(t, plain, model.Write())
}

func TestInterleavedVectorIsRefused(t *testing.T) {
	model := modeltest.GGUF(t, "qwen3")
	model.Encode("output_norm.weight", "BF16")
	norm := model.Tensor("output_norm.weight")
	norm.Type, norm.Shape = "230", []int{16, norm.Shape[0] / 16}
	evalstest.Contains(t, fmt.Sprint(refusal(t, model.Write())), "output_norm.weight", "BF16_R16")
}
