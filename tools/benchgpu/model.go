//go:build gpu

package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/kernels/formats"
)

// This file writes the job's inputs. The models have the shape that tools/bench_model.py gives them.

const letters = "abcdefghijklmnopqrstuvwxyz"

// writeInputs writes a ref, its coder and a text, and names them in the settings.
func (s sizes) writeInputs(dir string, settings *task.Settings) error {
	ref, coder, text := filepath.Join(dir, "ref.gguf"), filepath.Join(dir, "coder.gguf"), filepath.Join(dir, "text.txt")
	settings.Ref, settings.Coders, settings.Data = ref, []string{coder}, []task.Source{{Path: text}}
	random := rand.New(rand.NewPCG(1, 2))
	const wordLetters = 16
	words := make([]byte, 0, 4*s.tokens())
	for index := range cap(words) {
		words = append(words, letters[random.IntN(len(letters))])
		if index%wordLetters == 0 {
			words[index] = '.'
		}
	}
	return errors.Join(os.WriteFile(text, words, 0o600), s.writeModel(ref, false), s.writeModel(coder, true))
}

// tensor is one of a model's.
type tensor struct {
	name, coderFormat string
	shape             []int
	deviation         float64 // of its weights; 0 for a norm, whose weights are 1
}

func (s sizes) tensors() []tensor {
	norm := func(name string, size int) tensor { return tensor{name, "F32", []int{size}, 0} }
	// A matrix keeps the size of its inputs.
	matrix := func(name, coderFormat string, shape ...int) tensor {
		return tensor{name, coderFormat, shape, 1 / math.Sqrt(float64(shape[len(shape)-1]))}
	}
	embedding := tensor{"token_embd", "Q4_K", []int{s.vocabulary, s.hidden}, 1}
	head := matrix("output", "Q6_K", s.vocabulary, s.hidden)
	head.deviation *= 2
	all := []tensor{embedding, norm("output_norm", s.hidden), head}
	queries, keys := s.heads*s.headSize, s.keyValueHeads*s.headSize
	for layer := range s.layers {
		sensitive := []string{"Q6_K", "Q4_K"}[layer%2] // as in half of a Q4_K_M's layers
		for _, t := range []tensor{
			norm("attn_norm", s.hidden), norm("attn_q_norm", s.headSize), norm("attn_k_norm", s.headSize),
			matrix("attn_q", "Q4_K", queries, s.hidden), matrix("attn_k", "Q4_K", keys, s.hidden),
			matrix("attn_v", sensitive, keys, s.hidden), matrix("attn_output", "Q4_K", s.hidden, queries),
			norm("ffn_norm", s.hidden), matrix("ffn_gate_inp", "F32", s.experts, s.hidden),
			matrix("ffn_gate_exps", "Q4_K", s.experts, s.expertWidth, s.hidden),
			matrix("ffn_up_exps", "Q4_K", s.experts, s.expertWidth, s.hidden),
			matrix("ffn_down_exps", sensitive, s.experts, s.hidden, s.expertWidth),
		} {
			t.name = fmt.Sprintf("blk.%d.%s", layer, t.name)
			all = append(all, t)
		}
	}
	return all
}

func (s sizes) metadata() (entries []container.Entry) {
	add := func(key string) *container.Entry {
		entries = append(entries, container.Entry{Key: key})
		return &entries[len(entries)-1]
	}
	add("general.architecture").SetText("qwen3moe")
	for key, value := range map[string]int{
		"block_count": s.layers, "context_length": 40960, "embedding_length": s.hidden,
		"feed_forward_length": s.topK * s.expertWidth, "attention.head_count": s.heads,
		"attention.head_count_kv": s.keyValueHeads, "attention.key_length": s.headSize,
		"attention.value_length": s.headSize, "expert_count": s.experts, "expert_used_count": s.topK,
		"expert_feed_forward_length": s.expertWidth,
	} {
		add("qwen3moe." + key).SetUint32(uint32(value))
	}
	for key, value := range map[string]float32{"rope.freq_base": 1e6, "attention.layer_norm_rms_epsilon": 1e-6} {
		const float32Type = 6
		add("qwen3moe." + key).Bytes = binary.LittleEndian.AppendUint32([]byte{float32Type, 0, 0, 0},
			math.Float32bits(value))
	}
	// The text is made of letters and their pairs. The other tokens only widen the head.
	tokens, merges := strings.Split("."+letters, ""), []string(nil)
	for _, first := range letters {
		for _, second := range letters {
			tokens = append(tokens, string(first)+string(second))
			merges = append(merges, string(first)+" "+string(second))
		}
	}
	for len(tokens) < s.vocabulary {
		tokens = append(tokens, fmt.Sprint("token", len(tokens)))
	}
	add("tokenizer.ggml.model").SetText("gpt2")
	add("tokenizer.ggml.pre").SetText("gpt-2")
	add("tokenizer.ggml.tokens").SetTexts(tokens)
	add("tokenizer.ggml.merges").SetTexts(merges)
	return entries
}

// runWeights is the length of the runs that random weights are put together from. It is whole blocks of any format.
const runWeights = 256

// drawWeights returns a count of weights as they are stored. Encoding them all would take minutes, so they are runs
// from a pool. Every format gets the same weights from the same seed.
func drawWeights(format *formats.Format, count int, deviation float64, seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	runs := count / runWeights
	values := make([]float32, min(runs, 4096)*runWeights)
	for index := range values {
		values[index] = float32(random.NormFloat64() * deviation)
	}
	pool, runBytes := make([]byte, format.Bytes(len(values))), format.Bytes(runWeights)
	format.Encode(pool, values)
	data := make([]byte, 0, runs*runBytes)
	for range runs {
		data = append(data, pool[random.IntN(len(pool)/runBytes)*runBytes:][:runBytes]...)
	}
	return data
}

func (s sizes) writeModel(path string, isCoder bool) error {
	tensors := s.tensors()
	var listed []*container.Tensor
	for _, t := range tensors {
		name := t.coderFormat
		if !isCoder && name != "F32" {
			name = "Q8_0"
		}
		own := &container.Tensor{Name: t.name + ".weight", Shape: t.shape, Type: name}
		own.Format, _ = formats.ByName(name)
		own.Bytes = int64(own.Format.Bytes(int(own.Weights())))
		listed = append(listed, own)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file) // which keeps its first error for Flush
	_, _ = w.Write(container.GGUFHeader(s.metadata(), listed, container.DefaultAlignment))
	for index, own := range listed {
		count := int(own.Weights())
		if deviation := tensors[index].deviation; deviation > 0 {
			_, _ = w.Write(drawWeights(own.Format, count, deviation, uint64(index)))
		} else {
			_ = binary.Write(w, binary.LittleEndian, slices.Repeat([]float32{1}, count))
		}
		_, _ = w.Write(make([]byte, container.Padded(own.Bytes, container.DefaultAlignment)-own.Bytes))
	}
	// Syncing keeps the disk's writes out of the timed runs.
	return errors.Join(w.Flush(), file.Sync(), file.Close())
}
