package hub

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const indexFile = "model.safetensors.index.json"

var (
	supportFiles = []string{
		"config.json", "generation_config.json", "quantize_config.json", "hf_quant_config.json",
		"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
		"chat_template.jinja", "chat_template.json",
	}
	// vocabularyFiles are of use only where there is no tokenizer.json.
	vocabularyFiles = []string{"tokenizer.model", "tiktoken.model", "vocab.json", "merges.txt"}

	shardPattern = regexp.MustCompile(`^(.*)-(\d{5})-of-(\d{5,6})(\.\w+)$`)
)

// selection is the part of a repository that makes one model.
type selection struct {
	files []string // weights last
	main  string   // a GGUF's first shard, or ""
}

// selectFiles picks a model's files from a listing. Names that could leave the cache are never picked.
func selectFiles(listing map[string]entry, quant string, read func(file string) ([]byte, error)) (selection, error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(listing)), func(name string) bool { return !safePath(name) })
	has := func(name string) bool { _, found := slices.BinarySearch(names, name); return found }
	weights, ggufs := topLevelSafetensors(names), findGGUFs(names)
	if quant != "" || len(ggufs) > 0 && (len(weights) == 0 || !has("config.json")) {
		return selectGGUF(ggufs, quant, has)
	}
	switch {
	case len(weights) == 0 && !has(indexFile):
		return selection{}, errors.New("the repository has no safetensors or GGUF weights; convert the model, or name one that has")
	case !has("config.json"):
		return selection{}, errors.New("the repository has no config.json; name a whole Hugging Face model or a GGUF repository")
	}
	files := slices.Clone(supportFiles)
	if !has("tokenizer.json") {
		files = append(files, vocabularyFiles...)
	}
	files = slices.DeleteFunc(append(files, indexFile), func(name string) bool { return !has(name) })
	switch {
	case has(indexFile):
		content, err := read(indexFile)
		if err != nil {
			return selection{}, err
		}
		if weights, err = indexedShards(content); err != nil {
			return selection{}, err
		}
	case has("model.safetensors"):
		weights = []string{"model.safetensors"}
	default:
		weights = slices.Compact(slices.Sorted(slices.Values(append(weights, allShards(weights[0])...))))
	}
	return selection{files: append(files, weights...)}, checkPresent(weights, has)
}

// topLevelSafetensors leaves out Mistral's second copy of the weights, and adapters.
func topLevelSafetensors(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !strings.HasSuffix(name, ".safetensors") || strings.Contains(name, "/") ||
			strings.HasPrefix(name, "consolidated") || strings.HasPrefix(name, "adapter_")
	})
}

func indexedShards(content []byte) ([]string, error) {
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(content, &index); err != nil || len(index.WeightMap) == 0 {
		return nil, fmt.Errorf("%s is damaged: it has no weight_map from tensors to files", indexFile)
	}
	return slices.Compact(slices.Sorted(maps.Values(index.WeightMap))), nil
}

// allShards gives the names of every shard of the set that name belongs to, in order; name alone if it is whole.
// A few publishers count from 0, and then the last number says nothing certain.
func allShards(name string) []string {
	parts := shardPattern.FindStringSubmatch(name)
	if parts == nil || parts[2] == "00000" {
		return []string{name}
	}
	count, _ := strconv.Atoi(parts[3])
	shards := make([]string, max(count, 1))
	for i := range shards {
		shards[i] = fmt.Sprintf("%s-%05d-of-%s%s", parts[1], i+1, parts[3], parts[4])
	}
	return shards
}

func checkPresent(shards []string, has func(string) bool) error {
	for _, shard := range shards {
		if !has(shard) {
			return fmt.Errorf("the shard %q is missing; its upload or download may be unfinished", shard)
		}
	}
	return nil
}
