//go:build !noasm

package formats

import "unsafe"

func init() {
	expansion.assembly = expandAVX2
	F16.decode.assembly = withTail(decodeF16AVX2, decodeF16)
	BF16.decode.assembly = withTail(decodeBF16AVX2, decodeBF16)
	evenMeasurer.assembly = func(b *batch, refit bool) { measureEvenAVX2((*byte)(unsafe.Pointer(b)), refit) }
	iq4Measurer.assembly = func(b *batch, refit bool) { measureIQ4AVX2((*byte)(unsafe.Pointer(b)), refit) }
	unpackers := map[string]unpacker{
		"Q8_0": unpackQ8_0AVX2, "Q5_0": unpackQ5_0AVX2, "Q5_1": unpackQ5_1AVX2, "Q4_0": unpackQ4_0AVX2,
		"Q4_1": unpackQ4_1AVX2, "Q2_0": unpackQ2_0AVX2, "MXFP4": unpackMXFP4AVX2,
		"Q6_K": unpackQ6KAVX2, "Q5_K": unpackQ5KAVX2, "Q4_K": unpackQ4KAVX2, "Q3_K": unpackQ3KAVX2,
		"Q2_K": unpackQ2KAVX2, "IQ4_NL": unpackIQ4NLAVX2, "IQ4_XS": unpackIQ4XSAVX2, "IQ3_S": unpackIQ3SAVX2,
		"Q6_0": unpackQ6_0AVX2, "IQ6_K": unpackIQ6KAVX2, "IQ5_K": unpackIQ5KAVX2, "IQ4_K": unpackIQ4KAVX2,
		"IQ3_K": unpackIQ3KAVX2, "IQ2_K": unpackIQ2KAVX2, "IQ5_KS": unpackIQ5KSAVX2, "IQ4_KS": unpackIQ4KSAVX2,
		"IQ4_KSS": unpackIQ4KSSAVX2, "IQ3_KS": unpackIQ3KSAVX2, "IQ2_KL": unpackIQ2KLAVX2, "IQ2_KS": unpackIQ2KSAVX2,
		"IQ4_KT": unpackIQ4KTAVX2, "IQ3_KT": unpackIQ3KTAVX2, "IQ2_KT": unpackIQ2KTAVX2, "IQ1_KT": unpackIQ1KTAVX2,
	}
	rowUnpackers := map[string]rowUnpacker{
		"IQ5_K_R4": unpackIQ5KR4AVX2, "IQ4_K_R4": unpackIQ4KR4AVX2, "IQ3_K_R4": unpackIQ3KR4AVX2,
		"IQ2_K_R4": unpackIQ2KR4AVX2, "IQ5_KS_R4": unpackIQ5KSR4AVX2, "IQ4_KS_R4": unpackIQ4KSR4AVX2,
	}
	for _, format := range table {
		format.unpack.assembly, format.unpackRow.assembly = unpackers[format.Name], rowUnpackers[format.Name]
	}
	encoders := map[string]func([]byte, []float32) int{
		"Q8_0": encodeQ8_0AVX2, "Q5_0": encodeQ5_0AVX2, "Q4_0": encodeQ4_0AVX2, "Q2_0": encodeQ2_0AVX2,
		"MXFP4": encodeMXFP4AVX2,
	}
	for name, encode := range encoders {
		format, _ := ByName(name)
		format.encode.assembly = withUnusualBlocks(format, encode)
	}
}

// withUnusualBlocks completes an encoder that stops at blocks of zero, tiny, huge or non-finite weights,
// so that the rules for those are written once, in the portable encoder.
func withUnusualBlocks(f *Format, ordinary func(destination []byte, source []float32) (left int)) encoder {
	return func(destination []byte, source []float32) {
		for len(source) > 0 {
			done := len(source) - ordinary(destination, source)
			if done == len(source) {
				return
			}
			destination, source = destination[f.Bytes(done):], source[done:]
			f.encode.portable(destination[:f.BlockBytes], source[:f.BlockWeights])
			destination, source = destination[f.BlockBytes:], source[f.BlockWeights:]
		}
	}
}
