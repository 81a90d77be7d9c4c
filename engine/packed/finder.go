package packed

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/moeval/moeval/engine/container"
)

// Finder recognises the quantised matrices of one checkpoint. It is safe for concurrent use.
type Finder struct {
	tensors map[string]*container.Tensor
	codesOf map[string]*container.Tensor // the tensor that holds a matrix's codes, by stem
	settings
	// refusal is what is wrong with the settings of a Strata-Coder checkpoint, whose experts need none.
	refusal error

	mutex  sync.Mutex
	layers map[string]*strataLayer // by prefix
	scales map[sharing]*sharedScale
}

// The endings of the tensors that hold codes.
const (
	plainEnding      = ".weight"
	packedEnding     = ".weight_packed"
	blocksEnding     = "_blocks"
	transposedEnding = ".qweight"
	strataEnding     = ".idx_packed"
	trellisEnding    = ".trellis"
)

var (
	codeEndings = []string{packedEnding, strataEnding, transposedEnding, blocksEnding, trellisEnding}
	// These calibrate the rounding of activations and of the attention cache.
	activationEndings = []string{".input_scale", ".input_global_scale", ".input_zero_point", ".output_scale",
		".output_zero_point", ".activation_scale", "_activation_scale", "_input_scale"}
	cacheEndings = []string{".k_scale", ".v_scale", ".q_scale", ".kv_scale", ".k_zero_point", ".v_zero_point"}
)

// NewFinder takes config.json's quantization_config, which may be nil. It refuses a method or setting
// that is not implemented.
func NewFinder(tensors map[string]*container.Tensor, quantization map[string]any) (*Finder, error) {
	f := &Finder{tensors: tensors, codesOf: map[string]*container.Tensor{}, layers: map[string]*strataLayer{}}
	f.scales = map[sharing]*sharedScale{}
	f.settings, f.refusal = readSettings(quantization)
	strata := false
	for name, tensor := range tensors {
		ending := endingOf(name, codeEndings)
		if ending == "" && strings.HasSuffix(name, plainEnding) && (holdsCodes(tensor) || f.isFlat(name)) {
			ending = plainEnding
		}
		if ending == "" {
			undescribed := f.method == "" && endingOf(name, activationEndings) != ""
			f.roundsOtherActivations = f.roundsOtherActivations || undescribed
			f.roundsCache = f.roundsCache || IsCacheScale(name)
			continue
		}
		stem := strings.TrimSuffix(name, ending)
		if other := f.codesOf[stem]; other != nil {
			return nil, tensor.Errorf("holds the same matrix as %q; keep one of them", other.Name)
		}
		f.codesOf[stem], strata = tensor, strata || ending == strataEnding
	}
	if f.refusal != nil && !strata {
		return nil, f.refusal
	}
	return f, f.checkBitsAndBytes()
}

// Method is the quant_method whose layout the checkpoint has, or MLX, or "".
func (f *Finder) Method() string { return f.method }

func endingOf(name string, endings []string) string {
	for _, ending := range endings {
		if strings.HasSuffix(name, ending) {
			return ending
		}
	}
	return ""
}

// holdsCodes reports whether a tensor's elements cannot be weights without a scale.
func holdsCodes(tensor *container.Tensor) bool {
	return strings.HasPrefix(tensor.Type, "F8_") || slices.Contains([]string{"U8", "I8", "U32"}, tensor.Type)
}

// IsCacheScale reports whether a tensor only calibrates a quantised attention cache. It belongs to no
// matrix and can be skipped; Warnings says so.
func IsCacheScale(name string) bool { return endingOf(name, cacheEndings) != "" }

// Warnings says what the checkpoint asks for that is not reproduced.
func (f *Finder) Warnings() []string {
	warnings := slices.Clone(f.activations.notes)
	if f.roundsOtherActivations {
		warnings = append(warnings, "the checkpoint quantises activations in a way that is not reproduced: only "+
			"the inputs of quantised matrices are rounded, where compressed-tensors, ModelOpt or fp8 describes them")
	}
	if f.roundsCache {
		warnings = append(warnings,
			"the checkpoint also quantises the KV cache, which is not reproduced: keys and values stay in float32")
	}
	if f.hasLLMInt8() {
		warnings = append(warnings, llmInt8Warning)
	}
	if f.refusal != nil {
		warnings = append(warnings, "quantization_config is not understood and is left aside, since Strata-Coder "+
			"experts are known by their tensor names")
	}
	return warnings
}

// Has reports whether the matrix with this name, less ".weight", is quantised. Open may still refuse it.
func (f *Finder) Has(stem string) bool { return f.find(stem) != nil }

func (f *Finder) find(stem string) *container.Tensor {
	if codes := f.codesOf[stem]; codes != nil {
		return codes
	}
	// A stack of experts is a bare parameter, whose name has no ending.
	if codes := f.tensors[stem]; codes != nil && (holdsCodes(codes) || f.isFlat(stem)) {
		return codes
	}
	return nil
}

// Open checks a matrix against its logical shape: [rows, columns] or [experts, rows, columns].
func (f *Finder) Open(stem string, shape []int) (Weights, error) {
	codes := f.find(stem)
	if codes == nil {
		return nil, fmt.Errorf("the checkpoint has no quantised matrix %q", stem)
	}
	if len(shape) != 2 && len(shape) != 3 || slices.Min(shape) < 1 {
		return nil, codes.Errorf(
			"is quantised, which is supported only for matrices and not for shape %v; save it as BF16", shape)
	}
	b := &base{finder: f, stem: codes.Name[:len(stem)], codes: codes, own: []*container.Tensor{codes}, experts: 1}
	b.rows, b.columns = shape[len(shape)-2], shape[len(shape)-1]
	if len(shape) == 3 {
		b.experts = shape[0]
	}
	o := &opener{Finder: f, base: b, stack: shape[:len(shape)-2]}
	var weights Weights
	switch ending := codes.Name[len(stem):]; {
	case ending == strataEnding:
		weights = o.strata()
	case f.refusal != nil:
		return nil, f.refusal
	case ending == transposedEnding:
		weights = o.transposed()
	case ending == trellisEnding:
		weights = o.exl3()
	case f.isFlat(codes.Name):
		weights = o.flat(ending)
	case ending == plainEnding && f.method == bitsAndBytes:
		weights = o.llmInt8()
	case ending == plainEnding && codes.Type == "U32":
		weights = o.mlx()
	default:
		weights = o.rowMajor(ending)
	}
	if o.err != nil {
		return nil, o.err
	}
	return weights, nil
}
