//go:build !noasm

package formats

func init() {
	expansion.assembly = expandNEON
	F16.decode.assembly = withTail(decodeF16NEON, decodeF16)
	BF16.decode.assembly = withTail(decodeBF16NEON, decodeBF16)
	evenMeasurer.assembly, iq4Measurer.assembly = measureEvenNEON, measureIQ4NEON
	unpackers := map[string]unpacker{
		"Q8_0": unpackQ8_0NEON, "Q4_0": unpackQ4_0NEON, "Q6_K": unpackQ6KNEON, "Q5_K": unpackQ5KNEON,
		"Q4_K": unpackQ4KNEON, "IQ4_NL": unpackIQ4NLNEON, "IQ4_XS": unpackIQ4XSNEON,
		"IQ6_K": unpackIQ6KNEON, "IQ5_K": unpackIQ5KNEON, "IQ4_K": unpackIQ4KNEON, "IQ3_K": unpackIQ3KNEON,
		"IQ2_K": unpackIQ2KNEON, "IQ5_KS": unpackIQ5KSNEON, "IQ4_KS": unpackIQ4KSNEON, "IQ3_KS": unpackIQ3KSNEON,
		"IQ2_KS": unpackIQ2KSNEON,
	}
	for _, format := range table {
		format.unpack.assembly = unpackers[format.Name]
	}
}
