package packed

import "testing"

// Each layout that AutoRound borrows decodes as the library that it comes from does.
func TestAutoRoundsBorrowedLayouts(t *testing.T) {
	for _, c := range []struct{ fixture, members string }{
		{"gptq4_borrow", `"group_size": 16, "packing_format": "auto_round:auto_gptq"`},
		{"gptq4_borrow", `"group_size": 16, "packing_format": "auto_round:gptq"`},
		{"gptq4_borrow", `"group_size": 16, "backend": "auto_round:gptq:exllamav2"`},
		{"gptq4_borrow", `"group_size": 16, "backend": "auto"`},
		{"gptq4_borrow", `"group_size": 16`},
		{"gptq4_v2", `"group_size": 16, "packing_format": "auto_round"`},
		{"gptq4_v2", `"group_size": 16, "packing_format": "auto_round:gptqmodel", "backend": "gptq"`},
		{"gptq4_v2", `"group_size": 16, "backend": "auto_round:exllamav2"`},
		{"gptq4_v2", `"bits": 2, "group_size": 64, "packing_format": "auto_round",
			"extra_config": {".*m.*": {"bits": 4, "group_size": 16}, "other": {"bits": 8}, "more": {}}`},
		{"awq", `"group_size": 32, "sym": false, "packing_format": "auto_round:auto_awq"`},
		{"awq", `"packing_format": "auto_round:awq", "extra_config": {"m": {"group_size": 32}}`},
		{"mxfp4", `"group_size": 32, "data_type": "mx_fp", "packing_format": "auto_round:llm_compressor"`},
		{"mxfp8", `"group_size": 32, "data_type": "mx_fp", "packing_format": "auto_round:llm_compressor",
			"extra_config": {"m": {"bits": 8}}`},
		{"nvfp4", `"group_size": 16, "data_type": "nv_fp", "packing_format": "auto_round:llm_compressor"`},
		{"fp8_channel", `"bits": 8, "group_size": -1, "data_type": "fp", "packing_format": "auto_round:fp8_static"`},
		{"fp8_tensor", `"bits": 8, "group_size": 0, "data_type": "fp"`},
	} {
		t.Run(c.fixture+" "+c.members, func(t *testing.T) {
			f := named(t, c.fixture)
			weights := open(t, f.model, parse(t, `{"quant_method": "auto-round", `+c.members+`}`), "m", f.shape...)
			tolerance := 0.0
			if c.fixture == "nvfp4" {
				tolerance = 0x1p-22 // the library divides by its global scale
			}
			check(t, weights, f.shape, f.expected, tolerance)
		})
	}
}

func TestAutoRoundSettingsThatAreRefused(t *testing.T) {
	for members, phrase := range map[string]string{
		`"packing_format": "auto_round:mlx"`:                                       "packing_format",
		`"packing_format": 3`:                                                      "packing_format",
		`"backend": "auto_round:marlin"`:                                           "backend",
		`"data_type": "bnb"`:                                                       "data_type",
		`"bits": 1`:                                                                "bits",
		`"packing_format": "auto_round:auto_awq", "bits": 8`:                       "bits",
		`"rotation_config": {"type": "hadamard"}`:                                  "rotation_config",
		`"extra_config": {"m": {"rotation_config": {"type": "hadamard"}}}`:         "extra_config.m.rotation_config",
		`"extra_config": {"m": {"group_size": "wide"}}`:                            "extra_config.m.group_size",
		`"data_type": "mx_fp", "extra_config": {"other": {"data_type": "mx_int"}}`: "mixes MXFP4 and MXINT4",
	} {
		_, err := NewFinder(nil, parse(t, `{"quant_method": "auto-round", `+members+`}`))
		wantError(t, err, phrase)
	}
}

func TestAutoRoundSaysWhatIsNotReproduced(t *testing.T) {
	for members, want := range map[string]int{
		`"act_bits": 16, "enable_quanted_input": true`: 0,
		`"act_bits": 8`:                           1,
		`"extra_config": {"m": {"act_bits": 4}}`:  1,
		`"act_bits": 8, "static_kv_dtype": "fp8"`: 2,
	} {
		finder, err := NewFinder(nil, parse(t, `{"quant_method": "auto-round", `+members+`}`))
		if err != nil || len(finder.Warnings()) != want {
			t.Errorf("%s: %v, want %d warnings", members, err, want)
		}
	}
}
