package formats

// Nibbles gives a value to each four-bit code, for bytes that hold two adjacent weights, low nibble first.
type Nibbles struct {
	values [16]int8
	pairs  [256]uint16
}

// The two readings of a nibble in safetensors.
var (
	DoubledE2M1 = NewNibbles(fp4Values) // twice the FP4 value, so its scale must be halved
	LessEight   = NewNibbles([16]int8{-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7})
)

// NewNibbles reads each code as one of sixteen values.
func NewNibbles(values [16]int8) *Nibbles {
	n := &Nibbles{values: values}
	for both := range n.pairs {
		n.pairs[both] = uint16(byte(values[both&15])) | uint16(byte(values[both>>4]))<<8
	}
	return n
}

// Unpack fills codes, of which there may be any number.
func (n *Nibbles) Unpack(codes []int8, packed []byte) {
	target, packed := asBytes(codes), first(packed, (len(codes)+1)/2)
	done := unpackNibblesWide(target, packed, &n.values)
	for ; done+8 <= len(target); done += 8 {
		four := load32(packed[done/2:])
		store64(target[done:], uint64(n.pairs[byte(four)])|uint64(n.pairs[byte(four>>8)])<<16|
			uint64(n.pairs[byte(four>>16)])<<32|uint64(n.pairs[four>>24])<<48)
	}
	for ; done < len(codes); done++ {
		codes[done] = n.values[packed[done/2]>>(done%2*4)&15]
	}
}

// FewCodes returns sixteen values among which are all the codes of a format, if it has so few.
func (f *Format) FewCodes() (values [16]int8, few bool) {
	switch f.Name {
	case "Q4_K", "Q4_1", "Q2_K":
		return [16]int8{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, true
	case "Q4_0", "Q3_K", "Q2_0", "Q1_0", "TQ2_0", "TQ1_0":
		return LessEight.values, true
	case "IQ4_NL", "IQ4_XS":
		return iq4Values, true
	case "IQ2_K":
		return iq2Levels.withRaised(4), true
	case "IQ3_K":
		return iq3Levels.withRaised(8), true
	case "MXFP4", "NVFP4":
		return fp4Values, true
	}
	return values, false
}

// SubtractCode takes zero from each code, wrapping around.
func SubtractCode(codes []int8, zero int8) {
	others := uint64(byte(zero)) * eachLane
	low, signs := others&^signBits, ^others&signBits
	data, done := asBytes(codes), 0
	for ; done <= len(data)-8; done += 8 {
		// With its top bit set, no lane borrows from the next.
		lanes := load64(data[done : done+8])
		store64(data[done:done+8], ((lanes|signBits)-low)^(lanes&signBits)^signs)
	}
	for ; done < len(codes); done++ {
		codes[done] -= zero
	}
}

// CopyCodes fills codes from bytes that hold one each.
func CopyCodes(codes []int8, source []byte) { copy(asBytes(codes), first(source, len(codes))) }

// Expand computes the weights of all the codes, which are whole groups of 16 or 32. Minimums must be
// nil if there are none.
func (in Integers) Expand(destination []float32, group int) {
	groups := len(in.Codes) / group
	if groups == 0 {
		return
	}
	if in.Minimums != nil {
		in.Minimums = first(in.Minimums, groups)
	}
	expansion.active()(first(destination, len(in.Codes)), in.Codes, first(in.Scales, groups), in.Minimums, group)
}
