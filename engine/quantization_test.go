package engine

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestAFoldersQuantizationInBrief(t *testing.T) {
	for config, want := range map[string]string{
		`{"quant_method": "gptq", "bits": 4, "sym": false, "damp_percent": 0.01}`:     "gptq map[bits:4 sym:false]",
		`{"load_in_4bit": false, "load_in_8bit": true, "bnb_4bit_quant_type": "fp4"}`: "found map[load_in_8bit:true]",
		`{"quantization": {"quant_algo": "NVFP4", "exclude_modules": ["a", "b", "c"]}}`: "found " +
			"map[exclude_modules:a and 2 more quant_algo:NVFP4]",
		`{"config_groups": {"odd": 1, "a": {"weights": {"num_bits": 4, "strategy": "group", "group_size": 128}}}}`: "" +
			"found map[weights:int4 by group (groups of 128)]",
	} {
		var settings map[string]any
		if err := json.Unmarshal([]byte(config), &settings); err != nil {
			t.Fatal(err)
		}
		q := quantizationOfFolder("found", settings)
		if got := fmt.Sprint(q.Method, " ", q.Settings); got != want {
			t.Errorf("%s: got %q, want %q", config, got, want)
		}
	}
}
