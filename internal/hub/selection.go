package hub

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/internal/files"
)

const (
	singleFile = "model.safetensors"
	indexFile  = singleFile + ".index.json"
)

var (
	supportFiles = []string{
		"config.json", "generation_config.json", "quantize_config.json", "hf_quant_config.json",
		"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
		"chat_template.jinja", "chat_template.json", "additional_chat_templates/tool_use.jinja", "moeval_pruning.json",
	}
	// vocabularyFiles, like any *.tiktoken, are of use only where there is no tokenizer.json.
	vocabularyFiles = []string{"tokenizer.model", "tekken.json", "tiktoken.model", "vocab.json", "merges.txt"}

	shardPattern = regexp.MustCompile(`^(.*)-(\d{5})-of-(\d{5,6})(\.\w+)$`)
)

// selection is the part of a repository that makes one model.
type selection struct {
	files []string // weights last
	main  string   // a GGUF's first file, or ""
}

// selectFiles picks a model's files from a listing. Names that could leave the cache are never picked.
func selectFiles(listing map[string]entry, quant string, read func(file string) ([]byte, error)) (selection, error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(listing)), func(name string) bool { return !safePath(name) })
	has := func(name string) bool { _, found := slices.BinarySearch(names, name); return found }
	weights := topLevelSafetensors(names)
	if quant != "" || prefersGGUF(names) {
		return selectGGUF(names, quant)
	}
	switch {
	case len(weights) == 0 && !has(indexFile):
		return selection{}, errors.New(
			"the repository has no safetensors or GGUF weights; convert the model, or name one that has")
	case !has("config.json"):
		return selection{}, errors.New(
			"the repository has no config.json; name a whole Hugging Face model or a GGUF repository")
	}
	files := slices.Clone(supportFiles)
	if !has("tokenizer.json") {
		files = append(files, vocabularyFiles...)
		for _, name := range names {
			if strings.HasSuffix(name, ".tiktoken") && !strings.Contains(name, "/") {
				files = append(files, name)
			}
		}
	}
	files = slices.DeleteFunc(files, func(name string) bool { return !has(name) })
	var indexed []string
	if has(indexFile) {
		content, err := read(indexFile)
		if err != nil {
			return selection{}, err
		}
		indexed, err = indexedShards(content)
		if err != nil {
			return selection{}, err
		}
	}
	switch {
	case has(singleFile) && !slices.Contains(indexed, singleFile):
		// transformers reads this file first. Tools that write it often copy the index of the model that they read.
		weights = []string{singleFile}
	case indexed != nil:
		files = append(files, indexFile)
		weights = indexed
	default:
		weights = slices.Compact(slices.Sorted(slices.Values(append(weights, allShards(weights[0])...))))
	}
	return selection{files: append(files, weights...)}, checkPresent(weights, has)
}

// prefersGGUF reports whether sorted names hold a GGUF model, and no whole Hugging Face one.
func prefersGGUF(names []string) bool {
	return len(findGGUFs(names)) > 0 && (len(topLevelSafetensors(names)) == 0 || !slices.Contains(names, "config.json"))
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
	text, err := files.DecodeText(content)
	if err != nil {
		return nil, fmt.Errorf("%s %w", indexFile, err)
	}
	if json.Unmarshal(text, &index) != nil || len(index.WeightMap) == 0 {
		return nil, fmt.Errorf("%s is damaged: it has no weight_map from tensors to files", indexFile)
	}
	shards := map[string]bool{}
	for _, shard := range index.WeightMap {
		shards[path.Clean(shard)] = true
	}
	return slices.Sorted(maps.Keys(shards)), nil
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
