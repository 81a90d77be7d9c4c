package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/container"
)

// This file reads what a checkpoint says of how it was quantised.

// Quantization is a checkpoint's own account, which nothing checks. What it does not say is zero.
type Quantization struct {
	// These are a GGUF file's. FileType is empty if its id is unknown.
	FileType    string   `json:"file_type,omitempty"`
	FileTypeID  *int64   `json:"file_type_id,omitempty"`
	Version     *int64   `json:"version,omitempty"`
	QuantizedBy string   `json:"quantized_by,omitempty"`
	Imatrix     *Imatrix `json:"imatrix,omitempty"`

	// These are a folder's. Settings has the main ones of its quantization_config, in brief.
	Method   string            `json:"method,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
}

// Imatrix is the importance matrix that llama-quantize was given.
type Imatrix struct {
	File    string `json:"file,omitempty"`
	Dataset string `json:"dataset,omitempty"`
	Entries *int64 `json:"entries,omitempty"`
	Chunks  *int64 `json:"chunks,omitempty"`
}

func quantizationOfGGUF(metadata map[string]any) Quantization {
	text := func(key string) string {
		value, _ := metadata[key].(string)
		return value
	}
	number := func(key string) *int64 {
		if value, given := metadata[key].(int64); given {
			return &value
		}
		return nil
	}
	q := Quantization{
		FileTypeID: number("general.file_type"), Version: number("general.quantization_version"),
		QuantizedBy: text("general.quantized_by"),
	}
	if q.FileTypeID != nil {
		q.FileType = container.FileTypeName(*q.FileTypeID)
	}
	const prefix = "quantize.imatrix."
	for key := range metadata {
		if strings.HasPrefix(key, prefix) {
			q.Imatrix = &Imatrix{
				File: text(prefix + "file"), Dataset: text(prefix + "dataset"),
				Entries: number(prefix + "entries_count"), Chunks: number(prefix + "chunks_count"),
			}
			break
		}
	}
	return q
}

// mainSettings are the keys of a quantization_config that tell one quant from another.
var mainSettings = strings.Fields(`bits head_bits group_size mode sym zero_point desc_act checkpoint_format format fmt
	codebook data_type weight_block_size activation_scheme quant_algo kv_cache_quant_algo`)

// exclusions are the keys that list modules which are not quantised.
var exclusions = strings.Fields(`ignore ignored_layers exclude_modules modules_to_not_convert llm_int8_skip_modules`)

func quantizationOfFolder(method string, config map[string]any) Quantization {
	if len(config) == 0 {
		return Quantization{}
	}
	if inner, nested := config["quantization"].(map[string]any); nested { // as in hf_quant_config.json
		config = inner
	}
	if own, _ := config["quant_method"].(string); own != "" {
		method = own
	}
	keys := mainSettings
	// bitsandbytes saves the settings of both its widths.
	if config["load_in_4bit"] == true {
		keys = []string{"load_in_4bit", "bnb_4bit_quant_type", "bnb_4bit_use_double_quant"}
	} else if config["load_in_8bit"] == true {
		keys = []string{"load_in_8bit", "llm_int8_threshold"}
	}
	settings := map[string]string{}
	for _, key := range keys {
		if value := config[key]; value != nil {
			settings[key] = fmt.Sprint(value)
		}
	}
	for _, key := range exclusions {
		if modules, _ := config[key].([]any); len(modules) > 0 {
			settings[key] = briefList(modules)
		}
	}
	groups, _ := config["config_groups"].(map[string]any)
	for _, operand := range []string{"weights", "input_activations"} {
		if schemes := schemesOf(groups, operand); schemes != nil {
			settings[operand] = strings.Join(schemes, ", ")
		}
	}
	return Quantization{Method: method, Settings: settings}
}

func briefList(items []any) string {
	if len(items) == 1 {
		return fmt.Sprint(items[0])
	}
	return fmt.Sprintf("%v and %d more", items[0], len(items)-1)
}

// schemesOf words how compressed-tensors' groups of modules store an operand, as in "int8 by channel".
func schemesOf(groups map[string]any, operand string) []string {
	schemes := map[string]bool{}
	for _, group := range groups {
		group, _ := group.(map[string]any)
		scheme, _ := group[operand].(map[string]any)
		if scheme["num_bits"] == nil {
			continue
		}
		kind, _ := scheme["type"].(string)
		text := fmt.Sprintf("%s%v", cmp.Or(kind, "int"), scheme["num_bits"])
		if strategy := scheme["strategy"]; strategy != nil {
			text += fmt.Sprint(" by ", strategy)
		}
		if size, _ := scheme["group_size"].(float64); size > 0 {
			text += fmt.Sprintf(" (groups of %v)", size)
		}
		schemes[text] = true
	}
	return slices.Sorted(maps.Keys(schemes))
}
