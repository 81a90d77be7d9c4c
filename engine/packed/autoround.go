package packed

import (
	"slices"
	"strings"
)

// autoRoundMethods are the values of quant_method that AutoRound has written.
var autoRoundMethods = []string{"auto-round", "auto_round", "intel/auto-round"}

// readAutoRound reads Intel's AutoRound, which stores its weights in other tools' layouts, and in two of its own.
func (s *settings) readAutoRound(config section) {
	s.readPacking(config)
	s.roundsCache = s.roundsCache || config.isSet("static_kv_dtype") || config.isSet("static_attention_dtype")
	s.addAutoRoundScheme(config, config)
	// The keys are modules' names or patterns. Each matrix's shapes tell which of their schemes it has.
	for _, override := range config.child("extra_config").children() {
		refuseChanges(override)
		s.addAutoRoundScheme(config, override.inheriting(config, "bits", "group_size", "sym", "data_type"))
	}
	if s.signMagnitude && slices.Contains(s.schemes, mxfp4Scheme) {
		config.failf("extra_config", "mixes MXFP4 and MXINT4, whose tensors look alike, which is not supported")
	}
}

// readPacking sets the method whose layout the integer codes have.
func (s *settings) readPacking(config section) {
	// Releases before packing_format named the layout within the kernel's name, as in auto_round:gptq:exllamav2.
	key := "packing_format"
	if !config.isSet(key) {
		key = "backend"
	}
	packing, _ := config.values[key].(string)
	words := strings.Split(strings.ToLower(packing), ":")
	names := func(spellings ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(spellings, word) })
	}
	switch last := words[len(words)-1]; {
	case names("auto_awq", "awq"):
		s.method = awq
	case names("auto_gptq", "gptq"), !config.isSet(key), packing == "auto":
		s.method, s.zerosLessOne = gptq, true
	case slices.Contains([]string{"auto_round", "gptqmodel", "exllamav2", "triton", "tritonv2"}, last):
		s.method = gptq
	case strings.HasPrefix(last, "llm_compressor"), strings.HasPrefix(last, "mx_"), strings.HasPrefix(last, "nv_fp"),
		names("fp8", "fp8_static", "fake"):
		s.method = compressedTensors
	default:
		config.refuse(key, config.values[key],
			"auto_round, or that with :auto_gptq, :gptqmodel, :auto_awq, :llm_compressor, :fp8, :fp8_static or :fake")
	}
}

var mxfp4Scheme = scheme{float: true, bits: 4, block: block{1, 32}}

// addAutoRoundScheme adds the scheme of the whole model, or of some of its modules.
func (s *settings) addAutoRoundScheme(config, part section) {
	const plainBits = 16
	if activations := size(part.values["act_bits"]); activations > 0 && activations < plainBits {
		s.roundsOtherActivations = true
	}
	if size(part.values["bits"]) >= plainBits {
		return
	}
	dataType, _ := part.values["data_type"].(string)
	dataType = strings.ToLower(dataType)
	switch {
	case !part.isSet("data_type"), strings.HasPrefix(dataType, "int"):
		widths := []int{2, 3, 4, 5, 6, 7, 8}
		if s.method == awq {
			widths = []int{4}
		}
		s.add(config, scheme{
			bits: part.among("bits", 4, widths...), block: part.group("group_size", block{1, 128}),
			asymmetric: !part.flag("sym", true),
		})
	case strings.HasPrefix(dataType, "mx_int"):
		part.among("bits", 4, 4)
		s.signMagnitude = true
	case strings.HasPrefix(dataType, "mx_fp"):
		s.add(config, scheme{float: true, bits: part.among("bits", 4, 4, 8), block: block{1, 32}})
	case dataType == "nvfp4_v2":
		s.unsignedScales = true
	case strings.HasPrefix(dataType, "nv_fp"): // which its tensors describe in full
	case strings.HasPrefix(dataType, "fp"):
		own := scheme{float: true, bits: part.among("bits", 8, 8)}
		if _, isBlock := part.values["group_size"].([]any); isBlock {
			own.block = part.block("group_size", block{})
		} else if part.isSet("group_size") { // 0 is one scale for the matrix
			own.block = part.group("group_size", block{})
		}
		s.add(config, own)
	default:
		part.refuse("data_type", part.values["data_type"], "int, fp, mx_fp, mx_int, nv_fp or nvfp4_v2")
	}
}
