package packed

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/moeval/moeval/engine/device"
)

// activations is what quantization_config says of the inputs of quantised matrices. Where it leaves open how they are
// rounded, vLLM is followed.
type activations struct {
	// A module takes the first of these that it has.
	byName    map[string]declaration // by its name without wrappers, or that of a module around it
	byPattern []pattern
	usual     declaration
	notes     []string // where the settings are not followed
}

// declaration is how some modules' inputs are quantised.
type declaration struct {
	format     device.InputFormat // without its static scale
	asymmetric bool               // a static scale has a zero point
	// err is why that cannot be reproduced. It waits until a matrix needs it, since weights can be read without.
	err error
}

type pattern struct {
	*regexp.Regexp
	declaration
}

var (
	staticFP8 = declaration{format: device.InputFormat{Element: device.FP8, Scaling: device.Static}}
	tokenFP8  = dynamic(device.FP8, device.ByLargest, 0)
	mxFP8     = dynamic(device.FP8, device.ByPowerAbove, 32)
	nvFP4     = dynamic(device.FP4, device.TwoLevels, 16)
)

func dynamic(element device.Element, scaling device.Scaling, group int) declaration {
	return declaration{format: device.InputFormat{Element: element, Scaling: scaling, Group: group}}
}

// wrappers are left out of names, since tools disagree on the modules around a text model.
var wrappers = regexp.MustCompile(`^(model\.|language_model\.|backbone\.)+`)

// of returns the declaration for a matrix.
func (a *activations) of(stem string) declaration {
	for name := wrappers.ReplaceAllString(stem, ""); name != ""; name = name[:max(strings.LastIndex(name, "."), 0)] {
		if own, found := a.byName[name]; found {
			return own
		}
	}
	for _, p := range a.byPattern {
		if p.MatchString(stem) {
			return p.declaration
		}
	}
	return a.usual
}

func (a *activations) name(module string, own declaration) {
	if a.byName == nil {
		a.byName = map[string]declaration{}
	}
	a.byName[wrappers.ReplaceAllString(module, "")] = own
}

// readFP8 reads the methods fp8, mxfp8 and fbgemm_fp8.
func (a *activations) readFP8(config section, method string) {
	var err error
	config.err = &err
	switch scheme := config.choice("activation_scheme", "dynamic", "dynamic", "static", "none"); {
	case scheme == "none":
	case scheme == "static":
		a.usual = staticFP8
	case method == "mxfp8":
		a.usual = mxFP8
	case config.isSet("weight_block_size"):
		size := config.block("weight_block_size", block{})
		a.usual = dynamic(device.FP8, device.ByLargest, size.columns)
		// Blocks of 1 × 32 are MXFP8 under another method's name.
		if config.choice("scale_fmt", "float", "float", "ue8m0") == "ue8m0" || size == (block{1, 32}) {
			a.usual.format.Scaling = device.ByPowerAbove
		}
	default:
		a.usual = tokenFP8
		ceiling, _ := config.values["activation_scale_ub"].(float64)
		a.usual.format.Ceiling = float32(ceiling)
	}
	a.readModelOptLayers(config) // as where ModelOpt has quantised only the experts of an FP8 checkpoint
	a.usual.err = err
}

// modelOptInputs has each of ModelOpt's algorithms that is read.
var modelOptInputs = map[string]declaration{
	"fp8": staticFP8, "fp8_per_channel_per_token": tokenFP8, "fp8_pb_wo": {}, "mxfp8": mxFP8,
	"nvfp4": nvFP4, "w4a16_nvfp4": {}, "w4a8_nvfp4_fp8": staticFP8,
	"mxfp4": dynamic(device.FP4, device.ByPowerAbove, 32), "w4a16_mxfp4": {}, "w4a8_mxfp4_fp8": staticFP8,
	"mixed_precision": {err: errors.New("quantization_config.quantized_layers does not list it")},
}

func modelOptDeclaration(part section) declaration {
	algorithm, _ := part.values["quant_algo"].(string)
	own, known := modelOptInputs[strings.ToLower(algorithm)]
	if !known && algorithm != "" {
		own.err = fmt.Errorf("setting %s.quant_algo is %q, which is not supported", part.path, algorithm)
	}
	return own
}

func (a *activations) readModelOptLayers(config section) {
	layers := config.child("quantized_layers")
	for module := range layers.values {
		a.name(module, modelOptDeclaration(layers.child(module)))
	}
}

// readGroups reads those of compressed-tensors' config_groups that quantise weights. A module's own name comes before
// a pattern, and that before a class.
func (a *activations) readGroups(groups []section) {
	var declarations []declaration
	for _, group := range groups {
		a.usual = a.readInput(group)
		declarations = append(declarations, a.usual)
	}
	if !slices.ContainsFunc(declarations, func(own declaration) bool { return own != a.usual }) {
		return // only the modules that are targets have quantised weights
	}
	a.usual.err = errors.New("it is among the targets of none of quantization_config.config_groups")
	var unreadable error
	for index, group := range groups {
		targets, _ := group.values["targets"].([]any)
		for _, target := range targets {
			text, _ := target.(string)
			expression, isPattern := strings.CutPrefix(text, "re:")
			switch {
			case isPattern:
				compiled, err := regexp.Compile("^(?:" + expression + ")")
				if err != nil {
					unreadable = fmt.Errorf("setting %s.targets has a pattern that is not supported: %w",
						group.path, err)
					continue
				}
				a.byPattern = append(a.byPattern, pattern{compiled, declarations[index]})
			case text == "Linear":
				a.usual = declarations[index]
			case text != "" && !unicode.IsUpper(rune(text[0])):
				a.name(text, declarations[index])
			}
		}
	}
	slices.SortStableFunc(a.byPattern, func(p, q pattern) int { return strings.Compare(p.String(), q.String()) })
	if unreadable != nil { // which may be for any module that is not named
		a.byPattern, a.usual = nil, declaration{err: unreadable}
	}
}

// readInput reads one group's input_activations.
func (a *activations) readInput(group section) (own declaration) {
	if !group.isSet("input_activations") {
		return own
	}
	group.err = &own.err
	input, format := group.child("input_activations"), &own.format
	switch {
	case input.choice("type", "int", "int", "float") == "int":
		input.among("num_bits", 8, 8)
		format.Element = device.Int8
	case input.among("num_bits", 8, 4, 8) == 8:
		format.Element = device.FP8
	default:
		format.Element = device.FP4
	}
	asymmetric := !input.flag("symmetric", true)
	if asymmetric && format.Element != device.Int8 {
		input.failf("symmetric", "is false, which is not supported for floats")
	}
	refuseChanges(input)

	implied := "tensor"
	if input.isSet("group_size") {
		implied = "group"
	}
	strategy := input.choice("strategy", implied, "tensor", "token", "group", "tensor_group")
	if strings.HasSuffix(strategy, "group") {
		format.Group = input.group("group_size", block{}).columns
	}
	scaleType, _ := input.values["scale_dtype"].(string)
	switch {
	case strategy == "tensor_group" && format.Element == device.FP4 && input.isSet("dynamic"):
		format.Scaling = device.TwoLevels
	case strategy == "tensor_group":
		input.failf("strategy", `is "tensor_group", which is supported only for NVFP4 with dynamic scales`)
	case !input.isSet("dynamic") && strategy != "tensor":
		input.failf("strategy", `is %q, but static scales are supported only for "tensor"`, strategy)
	case !input.isSet("dynamic"):
		format.Scaling, own.asymmetric = device.Static, asymmetric
	case asymmetric:
		format.Scaling = device.ByRange
	case format.Element == device.FP4 && format.Group == 32:
		format.Scaling = device.ByNearestPower
	case format.Element == device.FP8 && format.Group == 32 && strings.HasSuffix(scaleType, "uint8"):
		format.Scaling = device.ByPowerAbove
	case scaleType != "" && !strings.HasSuffix(scaleType, "float32"):
		input.refuse("scale_dtype", scaleType, "float32, or uint8 for MXFP4 and MXFP8")
	default:
		format.Scaling = device.ByLargest
	}
	if strategy == "tensor" && input.isSet("dynamic") {
		a.notes = []string{"the checkpoint has one dynamic scale for a whole batch of activations, which would make " +
			"a token's score depend on its batch: where they are rounded, each token gets its own"}
	}
	return own
}
