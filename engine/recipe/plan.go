package recipe

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/kernels/formats"
)

// Plan is what a recipe makes of a model. Its lists are of tensors' names, in alphabetical order.
type Plan struct {
	// Formats has the tensors whose format changes.
	Formats map[string]*formats.Format
	// Unmatched could be quantised, but no rule matches them. FallenBack have rows that do not fit their rule's format.
	Unmatched, FallenBack []string
}

// Plan fails for a rule that matches nothing, and for a tensor that cannot be given its type.
func (r Recipe) Plan(tensors map[string]*container.Tensor) (Plan, error) {
	names := slices.Sorted(maps.Keys(tensors))
	for _, rule := range r {
		if err := rule.check(names, tensors); err != nil {
			return Plan{}, err
		}
	}
	plan := Plan{Formats: map[string]*formats.Format{}}
	for _, name := range names {
		tensor := tensors[name]
		if !IsQuantised(tensor) {
			continue
		}
		first := slices.IndexFunc(r, func(rule Rule) bool { return rule.Pattern.MatchString(name) })
		if first < 0 {
			plan.Unmatched = append(plan.Unmatched, name)
			continue
		}
		format, err := FormatFor(tensor, r[first].Format)
		if err != nil {
			return Plan{}, err
		}
		if format != r[first].Format {
			plan.FallenBack = append(plan.FallenBack, name)
		}
		if format != tensor.Format {
			plan.Formats[name] = format
		}
	}
	return plan, nil
}

// check lets a rule pass that only restates the type of tensors which are never quantised, as in _norm=f32.
func (r Rule) check(names []string, tensors map[string]*container.Tensor) error {
	exempt := ""
	for _, name := range names {
		if !r.Pattern.MatchString(name) {
			continue
		}
		if IsQuantised(tensors[name]) || tensors[name].Format == r.Format {
			return nil
		}
		exempt = name
	}
	switch {
	case exempt != "":
		return fmt.Errorf("the pattern %#q matches only what is never quantised, such as %s", r.Pattern, exempt)
	case r.Pattern.MatchString(Head):
		return fmt.Errorf("the pattern %#q matches nothing: the ref's head is its embedding, %s", r.Pattern, Embedding)
	}
	return fmt.Errorf("the pattern %#q matches no tensor: 'moeval inspect --tensors' lists the ref's", r.Pattern)
}

// The names of the tensors at a model's two ends.
const (
	Embedding = "token_embd.weight"
	Head      = "output.weight"
)

// neverQuantised matches the matrices that llama-quantize copies, in the families that moeval runs.
var neverQuantised = regexp.MustCompile(`_norm\.weight|ffn_gate_inp\.weight|ffn_gate_tid2eid|ssm_conv1d|` +
	`shortconv\.conv|indexer\.[qk]_proj|altup|laurel|per_layer_model_proj|position_embd|token_types`)

// IsQuantised reports whether llama-quantize would change a tensor's type.
func IsQuantised(tensor *container.Tensor) bool {
	isMatrix := len(tensor.Shape) > 1 && slices.Max(tensor.Shape[:len(tensor.Shape)-1]) > 1
	return isMatrix && tensor.Format != nil && tensor.Bytes > 0 && strings.HasSuffix(tensor.Name, "weight") &&
		!neverQuantised.MatchString(tensor.Name)
}

var fallbacks = map[string]string{
	"IQ4_XS": "IQ4_NL", "Q2_0": "Q4_0", "Q2_K": "Q4_0", "Q3_K": "Q4_0", "Q4_K": "Q5_0", "Q5_K": "Q5_1", "Q6_K": "Q8_0",
}

// Fallback returns the format that llama-quantize takes for rows that are not whole blocks of another, or nil.
func Fallback(format *formats.Format) *formats.Format {
	fallback, _ := formats.ByName(fallbacks[format.Name])
	return fallback
}

// FormatFor returns the format in which a tensor is written, if another or the same is asked for.
func FormatFor(tensor *container.Tensor, asked *formats.Format) (*formats.Format, error) {
	columns, format := tensor.Shape[len(tensor.Shape)-1], asked
	if fallback := Fallback(asked); columns%asked.BlockWeights != 0 && fallback != nil {
		format = fallback
		if columns%fallback.BlockWeights != 0 {
			format = formats.F16
		}
	}
	switch {
	case format == tensor.Format:
		return format, nil
	case !asked.CanEncode():
		return nil, fmt.Errorf("cannot round %s to %s: use a float type, or one of %s\n"+
			"for other types, make the file with llama-quantize and name that",
			tensor.Name, asked, Encodable())
	case columns%format.BlockWeights != 0:
		return nil, fmt.Errorf("%s has rows of %d weights, which are not whole blocks of %s: "+
			"give it a float type, by an earlier rule", tensor.Name, columns, asked)
	case tensor.Format.ByRow() || tensor.Type == "NVFP4":
		return nil, fmt.Errorf("%s is %s in the ref, which a recipe cannot convert: use the unquantised model",
			tensor.Name, tensor.Type)
	}
	return format, nil
}
