package formats

import (
	"fmt"
	"slices"
	"strings"
)

// The float types.
var (
	F32  = floatType("F32", 0, 4, decodeF32).encodedBy(encodeF32)
	F16  = floatType("F16", 1, 2, decodeF16).encodedBy(encodeF16)
	BF16 = floatType("BF16", 30, 2, decodeBF16).encodedBy(encodeBF16)
)

var table = slices.Concat(ggmlTable, ikTable)

var ggmlTable = []*Format{
	F32, F16, BF16,
	// Name, ggml's id, bytes and weights in a block, weights per scale, bits of a code, decoder.
	integerType("Q8_0", 8, 34, 32, 32, 8, unpackQ8_0).encodedBy(encodeQ8_0),
	integerType("Q5_0", 6, 22, 32, 32, 5, unpackQ5_0).encodedBy(encodeQ5_0).searchedBy(forQ5_0),
	integerType("Q5_1", 7, 24, 32, 32, 5, unpackQ5_1).withMinimum().searchedBy(forQ5_1),
	integerType("Q4_0", 2, 18, 32, 32, 4, unpackQ4_0).encodedBy(encodeQ4_0).searchedBy(forQ4_0),
	integerType("Q4_1", 3, 20, 32, 32, 4, unpackQ4_1).withMinimum().searchedBy(forQ4_1),
	integerType("Q2_0", 42, 18, 64, 32, 3, unpackQ2_0).encodedBy(encodeQ2_0),
	integerType("Q1_0", 41, 18, 128, 32, 2, unpackQ1_0),
	integerType("Q6_K", 14, 210, 256, 16, 6, unpackQ6K).searchedBy(forQ6K),
	integerType("Q5_K", 13, 176, 256, 32, 5, unpackQ5K).withMinimum().searchedBy(forQ5K),
	integerType("Q4_K", 12, 144, 256, 32, 4, unpackQ4K).withMinimum().searchedBy(forQ4K),
	integerType("Q3_K", 11, 110, 256, 16, 3, unpackQ3K).searchedBy(forQ3K),
	integerType("Q2_K", 10, 84, 256, 16, 2, unpackQ2K).withMinimum().searchedBy(forQ2K),
	integerType("IQ4_NL", 20, 18, 32, 32, 8, unpackIQ4NL).searchedBy(forIQ4NL),
	integerType("IQ4_XS", 23, 136, 256, 32, 8, unpackIQ4XS).searchedBy(forIQ4XS),
	integerType("IQ3_S", 21, 110, 256, 32, 5, unpackIQ3S),
	integerType("IQ3_XXS", 18, 98, 256, 32, 7, unpackIQ3XXS),
	integerType("IQ2_S", 22, 82, 256, 16, 7, unpackIQ2S),
	integerType("IQ2_XS", 17, 74, 256, 16, 7, unpackIQ2XS),
	integerType("IQ2_XXS", 16, 66, 256, 32, 7, unpackIQ2XXS),
	integerType("IQ1_M", 29, 56, 256, 16, 5, unpackIQ1M),
	integerType("IQ1_S", 19, 50, 256, 32, 5, unpackIQ1S),
	integerType("TQ2_0", 35, 66, 256, 32, 3, unpackTQ2_0),
	integerType("TQ1_0", 34, 54, 256, 32, 2, unpackTQ1_0),
	integerType("MXFP4", 39, 17, 32, 32, 5, unpackMXFP4).encodedBy(encodeMXFP4),
	integerType("NVFP4", 40, 36, 64, 16, 5, unpackNVFP4),
}

func floatType(name string, id uint32, size int, decode decoder) *Format {
	return &Format{
		Name: name, GGMLType: id, BlockWeights: 1, BlockBytes: size, BundleRows: 1,
		decode: kernel[decoder]{portable: decode},
	}
}

func integerType(name string, id uint32, size, weights, group, codeBits int, unpack unpacker) *Format {
	return &Format{
		Name: name, GGMLType: id, BlockWeights: weights, BlockBytes: size, Group: group, CodeBits: codeBits,
		BundleRows: 1, unpack: kernel[unpacker]{portable: unpack},
	}
}

func (f *Format) withMinimum() *Format {
	f.HasMinimum = true
	return f
}

func (f *Format) encodedBy(encode encoder) *Format {
	f.encode.portable = encode
	return f
}

func (f *Format) searchedBy(q quantisers) *Format {
	f.quantisers = q
	return f
}

// All lists every format that Decode takes, the float types first. It leaves out those that are read ByRow, which have
// no fixed size for a weight or no meaning outside a matrix.
func All() []*Format { return slices.DeleteFunc(slices.Clone(table), (*Format).ByRow) }

// ByGGMLType finds any format by the id that a GGUF file gives it.
func ByGGMLType(id uint32) (*Format, bool) {
	return find(func(f *Format) bool { return f.GGMLType == id })
}

// ByName finds one of All by its name, in any letter case.
func ByName(name string) (*Format, bool) {
	return find(func(f *Format) bool { return !f.ByRow() && strings.EqualFold(f.Name, name) })
}

func find(matches func(*Format) bool) (*Format, bool) {
	if index := slices.IndexFunc(table, matches); index >= 0 {
		return table[index], true
	}
	return nil, false
}

var (
	notWeights = map[uint32]string{9: "Q8_1", 15: "Q8_K", 24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64"}
	retired    = map[uint32]string{
		4: "Q4_2", 5: "Q4_3", 31: "Q4_0_4_4", 32: "Q4_0_4_8", 33: "Q4_0_8_8", 37: "IQ4_NL_4_8", 38: "IQ4_NL_8_8",
	}
	prismML   = map[uint32]string{142: "PQ2_0", 143: "PTQ1_0"}
	ambiguous = map[uint32]string{
		36: "I2_S of BitNet and ik_llama.cpp, or ggml's retired IQ4_NL_4_4",
		43: "F8_E4M3 of newer ggml, or MXFP8 of unsloth's fork",
	}
)

// DescribeUnknown names a type id for an error message, with the fork that it may belong to:
// "type 142 (probably PQ2_0 of PrismML's fork)", or just "type 99" if nothing is known.
func DescribeUnknown(id uint32) string {
	var detail string
	switch format, supported := ByGGMLType(id); {
	case supported:
		detail = format.Name
	case notWeights[id] != "":
		detail = notWeights[id] + ", not a weight format"
	case retired[id] != "":
		detail = retired[id] + ", which ggml has retired"
	case prismML[id] != "":
		detail = "probably " + prismML[id] + " of PrismML's fork"
	case ambiguous[id] != "":
		detail = ambiguous[id]
	default:
		return fmt.Sprintf("type %d", id)
	}
	return fmt.Sprintf("type %d (%s)", id, detail)
}
