package device

import "fmt"

// InputFormat is how a checkpoint has a matrix's input quantised: each token's values are rounded to an element type
// times a scale, and multiplied as floats. The zero value leaves them alone. No scale depends on another token.
type InputFormat struct {
	Element Element
	Scaling Scaling
	Group   int     // neighbouring values that share a dynamic scale; 0 is all of a token's
	Ceiling float32 // bounds the magnitude that a dynamic scale is made from, unless it is 0
	// Static is set for the scalings Static and TwoLevels. Formats are compared with ==, so it is a pointer.
	Static StaticScale
}

// Element is the type that an input's values are rounded to.
type Element int

// The elements.
const (
	Unrounded Element = iota
	FP8               // E4M3
	FP4               // E2M1
	Int8
)

// Scaling is where an input's scales come from.
type Scaling int

// The scalings. All but the first are dynamic.
const (
	Static         Scaling = iota // one for all tokens, from the checkpoint
	ByLargest                     // takes the largest magnitude to the element's largest
	ByRange                       // takes the least and the largest value to the element's, with a zero point
	ByPowerAbove                  // ByLargest's, rounded up to a power of two
	ByNearestPower                // of two, under which a magnitude of up to 1.75 × 2ⁿ has the element's top exponent
	TwoLevels                     // ByLargest's, rounded to an E4M3 number times the static scale, as in NVFP4
)

// StaticScale is a scale that was calibrated, and stays in its file until it is needed. It is safe for concurrent use.
type StaticScale interface {
	// Read returns the scale, which is above 0, and the integer that stands for 0.
	Read() (scale, zero float32, err error)
	// KeepExperts has a scale that a layer's experts share cover only some of them, by their numbers in the
	// checkpoint. It must come before any Read.
	KeepExperts(experts []int32)
}

// Rounds reports whether the format changes an input.
func (f InputFormat) Rounds() bool { return f.Element != Unrounded }

// String is the name that users know, such as "NVFP4" or "FP8 by token".
func (f InputFormat) String() string {
	const microGroup = 32
	element := [...]string{"unrounded", "FP8", "FP4", "INT8"}[f.Element]
	powers := f.Scaling == ByPowerAbove || f.Scaling == ByNearestPower
	switch {
	case !f.Rounds():
		return element
	case f.Scaling == Static:
		return "static " + element
	case f.Scaling == TwoLevels:
		return "NV" + element
	case powers && f.Group == microGroup:
		return "MX" + element
	case f.Scaling == ByRange:
		element = "asymmetric " + element
	}
	if f.Group == 0 {
		return element + " by token"
	}
	return fmt.Sprintf("%s by groups of %d", element, f.Group)
}
