package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/tokenizer"
)

// advice reads how the ref is meant to be sampled.
func (o *opener) advice(ctx context.Context) (llm.Advice, error) {
	name := o.Models[0].Name
	if client := o.servers[name]; client != nil {
		told, err := client.Defaults(ctx)
		if err != nil {
			return llm.Advice{}, fmt.Errorf("%s: %w", name, err)
		}
		return readAdvice("server", told), nil
	}
	ref := o.checkpoints[0]
	if ref.gguf != "" {
		return adviceOfGGUF(ref.set.Metadata), nil
	}
	members, err := tokenizer.GenerationConfig(ref.files)
	if err != nil {
		return llm.Advice{}, fmt.Errorf("%s: %w", ref.path(), err)
	}
	return adviceOfFolder(members), nil
}

func adviceOfGGUF(metadata map[string]any) llm.Advice {
	numbers := map[string]float64{}
	for key, value := range metadata {
		name, found := strings.CutPrefix(key, "general.sampling.")
		if !found {
			continue
		}
		switch value := value.(type) {
		case float64:
			numbers[name] = value
		case int64:
			numbers[name] = float64(value)
		}
	}
	return completed(readAdvice("GGUF", numbers), false)
}

// adviceOfFolder takes a temperature without do_sample as meant, as vLLM and SGLang do.
func adviceOfFolder(members map[string]json.RawMessage) llm.Advice {
	numbers := map[string]float64{}
	for name, text := range members {
		if string(text) == "null" {
			continue
		}
		value := math.NaN() // which is in no setting's range
		_ = json.Unmarshal(text, &value)
		numbers[name] = value
	}
	advice := readAdvice("generation_config.json", numbers)
	if string(members["do_sample"]) == "false" {
		advice.Temperature = new(0.0)
		return advice
	}
	return completed(advice, string(members["do_sample"]) == "true")
}

// completed gives a file that asks for sampling the values that it leaves out: transformers saves no setting that
// has its default, and a GGUF file has what that saved.
func completed(advice llm.Advice, samples bool) llm.Advice {
	if !samples && advice.Temperature == nil && advice.TopP == nil && advice.TopK == nil && advice.MinP == nil {
		return advice
	}
	advice.Temperature = cmp.Or(advice.Temperature, new(1.0))
	advice.TopP = cmp.Or(advice.TopP, new(1.0))
	return advice
}

// otherSamplers are settings that moeval does not have, each with the value at which it has no effect.
var otherSamplers = map[string]float64{
	"presence_penalty": 0, "frequency_penalty": 0, "typical_p": 1, "epsilon_cutoff": 0, "eta_cutoff": 0,
	"no_repeat_ngram_size": 0, "num_beams": 1, "penalty_alpha": 0,
	"penalty_present": 0, "penalty_freq": 0, "typ_p": 1, "mirostat": 0, "xtc_probability": 0,
}

// readAdvice takes settings by the names of transformers, of GGUF or of llama-server.
func readAdvice(source string, numbers map[string]float64) llm.Advice {
	advice := llm.Advice{Source: source}
	for _, name := range slices.Sorted(maps.Keys(numbers)) {
		// GGUF and llama-server keep float32, in which 0.6 is 0.60000002.
		value, _ := strconv.ParseFloat(strconv.FormatFloat(numbers[name], 'g', -1, 32), 64)
		var target **float64
		var valid bool
		switch name {
		case "temperature", "temp":
			target, valid = &advice.Temperature, value >= 0 && value <= math.MaxFloat32
		case "top_p":
			target, valid = &advice.TopP, value > 0 && value <= 1
		case "min_p":
			target, valid = &advice.MinP, value >= 0 && value <= 1
		case "repetition_penalty", "penalty_repeat", "repeat_penalty":
			target, valid = &advice.RepetitionPenalty, llm.IsPenalty(value)
		case "top_k":
			valid = value == math.Trunc(value) && math.Abs(value) < math.MaxInt32
			if valid {
				advice.TopK = new(max(int(value), 0)) // -1 is no limit too
			}
		default:
			neutral, known := otherSamplers[name]
			valid = !known || value == neutral
		}
		if !valid {
			advice.Unused = append(advice.Unused, name)
		} else if target != nil {
			*target = &value
		}
	}
	return advice
}
