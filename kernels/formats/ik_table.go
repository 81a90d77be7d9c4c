package formats

// The sizes of a row's scale.
const halfBytes, singleBytes = 2, 4

// ikTable holds the types that ik_llama.cpp's quantiser adds to ggml's. The columns are those of ggmlTable, and a
// block's bytes are one row's share.
//
// The weights are those that its matrix kernels multiply by, which is what users run. Its decoders differ: they leave
// out the gains of IQ2_KT and IQ3_KT and the scales of IQ1_BN and IQ2_BN, and use a cubic for IQ6_K's table.
var ikTable = []*Format{
	integerType("Q6_0", 133, 26, 32, 32, 6, unpackQ6_0),
	integerType("IQ6_K", 141, 212, 256, 16, 8, unpackIQ6K),
	integerType("IQ5_K", 140, 176, 256, 16, 8, unpackIQ5K),
	integerType("IQ4_K", 139, 144, 256, 16, 8, unpackIQ4K),
	integerType("IQ3_K", 138, 110, 256, 16, 7, unpackIQ3K),
	integerType("IQ2_K", 137, 76, 256, 16, 6, unpackIQ2K),

	integerType("IQ5_KS", 152, 168, 256, 32, 8, unpackIQ5KS).withRowScale(singleBytes),
	integerType("IQ4_KS", 144, 136, 256, 32, 8, unpackIQ4KS).withRowScale(singleBytes),
	integerType("IQ4_KSS", 146, 128, 256, 32, 8, unpackIQ4KSS).withRowScale(singleBytes),
	integerType("IQ3_KS", 156, 102, 256, 32, 7, unpackIQ3KS).withRowScale(halfBytes),
	integerType("IQ2_KL", 157, 86, 256, 32, 7, unpackIQ2KL).withRowScale(halfBytes),
	integerType("IQ2_KS", 145, 70, 256, 32, 6, unpackIQ2KS).withRowScale(halfBytes),
	integerType("IQ4_KT", 155, 128, 256, 32, 8, unpackIQ4KT).withRowScale(singleBytes),
	integerType("IQ3_KT", 154, 100, 256, 32, 8, unpackIQ3KT).withRowScale(singleBytes).withGain(1.01),
	integerType("IQ2_KT", 153, 68, 256, 32, 8, unpackIQ2KT).withRowScale(singleBytes).withGain(1.05),
	integerType("IQ1_KT", 158, 56, 256, 32, 8, unpackIQ1KT).withRowScale(singleBytes),
	integerType("IQ2_BN", 135, 16, 64, 32, 3, unpackIQ2BN).withRowScale(singleBytes),
	integerType("IQ1_BN", 134, 13, 64, 32, 2, unpackIQ1BN).withRowScale(halfBytes),
	// The scale is followed by the sum of the codes, which is of no use here.
	integerType("Q8_KV", 151, 32, 32, 32, 8, unpackQ8KV).withRowScale(2 * singleBytes),

	// The first number after the id is the rows in a bundle.
	interleavedType("Q8_0_R8", 208, 8, 34, 32, 32, 8, unpackQ8_0R8),
	interleavedType("Q6_0_R4", 233, 4, 26, 32, 32, 6, unpackQ6_0R4),
	interleavedType("Q5_0_R4", 206, 4, 22, 32, 32, 5, unpackQ5_0R4),
	interleavedType("Q4_0_R8", 202, 8, 18, 32, 32, 4, unpackQ4_0R8),
	interleavedType("IQ4_NL_R4", 220, 4, 18, 32, 32, 8, unpackIQ4NLR4),
	interleavedType("MXFP4_R8", 353, 8, 17, 32, 32, 5, unpackMXFP4R8),
	interleavedType("Q8_K_R16", 397, 16, 258, 256, 32, 8, unpackQ8KR16),
	interleavedType("Q8_K_R8", 399, 8, 258, 256, 32, 8, unpackQ8KR8),
	interleavedType("Q8_KV_R8", 398, 8, 32, 32, 32, 8, unpackQ8KVR8).withRowScale(singleBytes),
	interleavedType("IQ2_BN_R4", 335, 4, 16, 64, 32, 3, unpackIQ2BNR4).withRowScale(singleBytes),
	interleavedType("Q6_K_R4", 214, 4, 210, 256, 16, 6, unpackQ6KR4),
	interleavedType("Q5_K_R4", 213, 4, 176, 256, 32, 5, unpackQ5KR4).withMinimum(),
	interleavedType("Q4_K_R4", 212, 4, 144, 256, 32, 4, unpackQ4KR4).withMinimum(),
	interleavedType("Q3_K_R4", 211, 4, 110, 256, 16, 3, unpackQ3KR4),
	interleavedType("Q2_K_R4", 210, 4, 84, 256, 16, 2, unpackQ2KR4).withMinimum(),
	interleavedType("IQ4_XS_R8", 223, 8, 136, 256, 32, 8, unpackIQ4XSR8),
	interleavedType("IQ5_K_R4", 340, 4, 176, 256, 16, 8, unpackIQ5KR4),
	interleavedType("IQ4_K_R4", 339, 4, 144, 256, 16, 8, unpackIQ4KR4),
	interleavedType("IQ3_K_R4", 338, 4, 110, 256, 16, 7, unpackIQ3KR4),
	interleavedType("IQ2_K_R4", 337, 4, 76, 256, 16, 6, unpackIQ2KR4),
	interleavedType("IQ5_KS_R4", 352, 4, 168, 256, 32, 8, unpackIQ5KSR4).withRowScale(singleBytes),
	interleavedType("IQ4_KS_R4", 344, 4, 136, 256, 32, 8, unpackIQ4KSR4).withRowScale(singleBytes),
	interleavedType("IQ3_S_R4", 221, 4, 110, 256, 32, 5, unpackIQ3SR4),
	interleavedType("IQ3_XXS_R4", 218, 4, 98, 256, 32, 7, unpackIQ3XXSR4),
	interleavedType("IQ2_S_R4", 222, 4, 82, 256, 16, 7, unpackIQ2SR4),
	interleavedType("IQ2_XS_R4", 217, 4, 74, 256, 16, 7, unpackIQ2XSR4),
	interleavedType("IQ2_XXS_R4", 216, 4, 66, 256, 32, 7, unpackIQ2XXSR4),
	interleavedType("IQ1_M_R4", 229, 4, 7, 32, 16, 5, unpackIQ1MR4).withRowScale(halfBytes),
	interleavedType("IQ1_S_R4", 219, 4, 6, 32, 32, 5, unpackIQ1SR4).withRowScale(halfBytes),
	{Name: "BF16_R16", GGMLType: 230, BundleRows: 16, BlockBytes: 4, BlockWeights: 2, decodeRow: decodeBF16R16},
}

func interleavedType(name string, id uint32, rows, size, weights, group, codeBits int, unpack rowUnpacker) *Format {
	f := integerType(name, id, size, weights, group, codeBits, nil)
	f.BundleRows, f.unpackRow.portable = rows, unpack
	return f
}

// withRowScale gives each row a header that starts with its scale. The unpacker's scales are multiplied by that.
func (f *Format) withRowScale(headerBytes int) *Format {
	f.RowHeaderBytes, f.gain = headerBytes, 1
	return f
}

func (f *Format) withGain(gain float32) *Format {
	f.gain = gain
	return f
}
