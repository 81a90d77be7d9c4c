package packed

import (
	"maps"
	"regexp"
	"slices"
)

// The methods whose tensors cannot be read without their settings.
const (
	compressedTensors = "compressed-tensors"
	gptq              = "gptq"
	awq               = "awq"
)

// settings is what decoding needs of quantization_config. Which modules are quantised is not among it:
// the tensors say that, and each matrix takes the scheme that fits its shapes.
type settings struct {
	method       string // for AutoRound, the one whose layout it has taken
	schemes      []scheme
	zerosLessOne bool // GPTQ version 1
	activations  activations
	// What the checkpoint also quantises, and is not reproduced.
	roundsOtherActivations, roundsCache bool
	// AutoRound's own formats: MXINT4 in place of MXFP4, and FP4 whose scales are E5M3.
	signMagnitude, unsignedScales bool

	modules map[string]mlxScheme // those that MLX's settings name, by stem
}

// scheme is one way in which the checkpoint quantises matrices.
type scheme struct {
	float      bool
	bits       int
	block      block
	asymmetric bool // has zero points
	reordered  bool // groups are not runs of neighbouring columns
}

// changesMaths matches settings under which the stored codes are not simply the weights.
var changesMaths = regexp.MustCompile(`transform_|transforms|rotat|hadamard|spars|adapter|lora|swizzl|` +
	`interleav|permut|marlin|semantics|pre_quant|sub_block|scale_block`)

func readSettings(quantization map[string]any) (settings, error) {
	var s settings
	if len(quantization) == 0 {
		return s, nil
	}
	var err error
	config := section{quantization, "quantization_config", &err}
	fallback := ""
	switch {
	case config.isSet("quant_algo") || config.isSet("quantization"):
		fallback = "modelopt"
	case config.isSet("load_in_4bit") || config.isSet("load_in_8bit"):
		fallback = bitsAndBytes
	case config.isSet("bits") && !config.isSet("quant_method"):
		s.method, config.path = MLX, "quantization"
		s.readMLX(config)
		return s, err
	}
	methods := []string{
		"fp8", "mxfp8", "fbgemm_fp8", "mxfp4", compressedTensors, "modelopt", gptq, awq, bitsAndBytes, EXL3,
	}
	s.method = config.choice("quant_method", fallback, append(methods, autoRoundMethods...)...)
	s.roundsCache = config.isSet("kv_cache_scheme") || config.isSet("kv_cache_quant_algo")
	switch s.method {
	case "fp8", "mxfp8", "fbgemm_fp8":
		s.activations.readFP8(config, s.method)
		s.schemes = []scheme{{float: true, bits: 8, block: config.block("weight_block_size", block{128, 128})}}
	case compressedTensors:
		s.readCompressedTensors(config)
	case "modelopt":
		s.readModelOpt(config)
	case gptq:
		s.readGPTQ(config)
	case awq:
		s.readAWQ(config)
	case bitsAndBytes:
		s.readBitsAndBytes(config)
	default:
		if slices.Contains(autoRoundMethods, s.method) {
			s.readAutoRound(config)
		}
	}
	refuseChanges(config)
	return s, err
}

func refuseChanges(config section) {
	for _, key := range slices.Sorted(maps.Keys(config.values)) {
		// Sparse weights that are stored whole need no decoding.
		object, _ := config.values[key].(map[string]any)
		if changesMaths.MatchString(key) && config.isSet(key) &&
			(key != "sparsity_config" || object["format"] != "dense") {
			config.failf(key, "is set, which is not supported; quantise the model without it")
		}
	}
}

func (s *settings) readCompressedTensors(config section) {
	formats := []string{"dense", "pack-quantized", "int-quantized", "float-quantized", "naive-quantized",
		"mxfp4-pack-quantized", "nvfp4-pack-quantized", "mxfp8-quantized", "mixed-precision"}
	format := config.choice("format", "mixed-precision", formats...)
	var groups []section
	for _, group := range config.child("config_groups").children() {
		s.roundsOtherActivations = s.roundsOtherActivations || group.isSet("output_activations") ||
			group.isSet("input_activations") && !group.isSet("weights")
		if !group.isSet("weights") {
			continue
		}
		groups = append(groups, group)
		if group.choice("format", format, formats...) == "dense" {
			group.failf("", `has format "dense", whose weights are rounded only when they are loaded; `+
				`save the model compressed`)
		}
		s.add(config, readScheme(group.child("weights")))
	}
	s.activations.readGroups(groups)
}

func readScheme(weights section) scheme {
	s := scheme{float: weights.choice("type", "int", "int", "float") == "float"}
	s.asymmetric = !weights.flag("symmetric", true)
	if s.float {
		s.bits = weights.among("num_bits", 8, 4, 8)
	} else {
		s.bits = weights.among("num_bits", 8, 2, 4, 8)
	}
	if s.float && s.asymmetric {
		weights.failf("symmetric", "is false, which is not supported for floats")
	}
	if weights.isSet("dynamic") {
		weights.failf("dynamic",
			"is set, so the weights are rounded only when they are loaded; save the model with fixed scales")
	}
	implied := "tensor"
	if weights.isSet("group_size") {
		implied = "group"
	}
	switch weights.choice("strategy", implied, "tensor", "channel", "group", "tensor_group", "block") {
	case "channel":
		s.block.rows = 1
	case "group", "tensor_group":
		s.block = weights.group("group_size", block{})
	case "block":
		s.block = weights.block("block_structure", block{128, 128})
	}
	if flag, isFlag := weights.values["actorder"].(bool); isFlag {
		s.reordered = flag
	} else {
		order := weights.choice("actorder", "weight", "weight", "static", "group", "dynamic")
		s.reordered = order == "group" || order == "dynamic"
	}
	refuseChanges(weights)
	return s
}

func (s *settings) readModelOpt(config section) {
	if config.isSet("quantization") { // the layout of hf_quant_config.json
		config = config.child("quantization")
		s.roundsCache = s.roundsCache || config.isSet("kv_cache_quant_algo")
		refuseChanges(config)
	}
	s.activations.usual = modelOptDeclaration(config)
	s.activations.readModelOptLayers(config)
	algorithms := slices.Sorted(maps.Keys(modelOptInputs))
	for _, part := range append(config.child("quantized_layers").children(), config) {
		if !part.isSet("quant_algo") {
			continue
		}
		if part.choice("quant_algo", "", algorithms...) == "fp8_pb_wo" {
			s.schemes = []scheme{{float: true, bits: 8, block: block{128, 128}}}
		}
	}
}

func (s *settings) readGPTQ(config section) {
	format := config.choice("checkpoint_format", config.choice("format", gptq, gptq, "gptq_v2"), gptq, "gptq_v2")
	if other := config.choice("format", format, gptq, "gptq_v2"); other != format {
		config.failf("format", "is %q, but checkpoint_format is %q; keep the one that is right", other, format)
	}
	config.choice("pack_dtype", "int32", "int32", "torch.int32")
	s.zerosLessOne, s.roundsOtherActivations = format == gptq, config.isSet("activation")
	read := func(part section, usual scheme) scheme {
		return scheme{
			bits: part.among("bits", usual.bits, 2, 3, 4, 8), block: part.group("group_size", usual.block),
			reordered: part.flag("desc_act", usual.reordered),
		}
	}
	s.schemes = []scheme{read(config, scheme{block: block{1, 128}})}
	for _, override := range config.child("dynamic").children() {
		refuseChanges(override)
		s.add(config, read(override, s.schemes[0]))
	}
}

func (s *settings) readAWQ(config section) {
	for _, key := range []string{"version", "format", "checkpoint_format"} {
		config.choice(key, "gemm", "gemm")
	}
	if config.values["backend"] == "llm-awq" {
		config.failf("backend", `is "llm-awq", whose packing is not supported; save the model in the GEMM layout`)
	}
	if !config.flag("zero_point", true) {
		config.failf("zero_point", "is false, which is not supported for AWQ")
	}
	bits := config.among("bits", config.among("w_bit", 4, 4), 4)
	s.schemes = []scheme{{bits: bits, block: config.group("group_size", config.group("q_group_size", block{1, 128}))}}
}

// mostSchemes bounds the time to open a matrix, which is tried against each. Published models have a handful.
const mostSchemes = 256

func (s *settings) add(config section, own scheme) {
	switch {
	case slices.Contains(s.schemes, own):
	case len(s.schemes) == mostSchemes:
		config.failf("", "has more than %d different schemes, which is the limit", mostSchemes)
	default:
		s.schemes = append(s.schemes, own)
	}
}
