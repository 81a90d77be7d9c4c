// ggml's integer formats, four neighbouring weights at a time. kernels/formats describes each block's fields.
// Throughout, `block` and `start` are offsets in bytes, and `j` is a multiple of four that counts weights from there.

// ggml's ids.
const uint Q4_0 = 2, Q4_1 = 3, Q5_0 = 6, Q5_1 = 7, Q8_0 = 8, Q2_K = 10, Q3_K = 11, Q4_K = 12, Q5_K = 13, Q6_K = 14;
const uint IQ4_NL = 20, IQ4_XS = 23, MXFP4 = 39, NVFP4 = 40;

// Quad is weights that are unit × multiple × codes - minimum. Only the product with the codes can round.
struct Quad {
    float unit;
    int multiple;
    ivec4 codes;
    float minimum;
};

// nibbles reads runs of so many bytes, each of which holds its low nibbles' weights and then its high ones'.
uvec4 nibbles(uint start, uint j, uint run) {
    return fourBytesAt(start + j / (2 * run) * run + j % run) >> (j / run % 2 * 4) & 15u;
}

// pairs reads runs of 32 bytes, each of which holds four planes of two bits.
uvec4 pairs(uint start, uint j) {
    return fourBytesAt(start + j / 128 * 32 + j % 32) >> (j / 32 % 4 * 2) & 3u;
}

// planeBits reads 32 bytes that hold eight planes of one bit.
uvec4 planeBits(uint start, uint j) {
    return fourBytesAt(start + j % 32) >> (j / 32) & 1u;
}

// fiveBits reads a word of fifth bits, and the nibbles after it.
ivec4 fiveBits(uint start, uint j) {
    uvec4 fifth = uvec4(wordAt(start)) >> (j + uvec4(0, 1, 2, 3)) & 1u;
    return ivec4(nibbles(start + 4, j, 16) | fifth << 4);
}

ivec4 iq4Values(uvec4 nibbles) {
    // The sixteen signed bytes from -127 to 113, four in a word.
    bvec4 odd = notEqual(nibbles & 4u, uvec4(0));
    uvec4 low = mix(uvec4(0xbfad9881u), uvec4(0xf6eaddcfu), odd);
    uvec4 high = mix(uvec4(0x26190d01u), uvec4(0x71594535u), odd);
    return signedBytes(mix(low, high, greaterThan(nibbles, uvec4(7))) >> (nibbles & 3u) * 8);
}

Quad quadOfQ2K(uint block, uint j) {
    uint both = byteAt(block + j / 16);
    float minimum = halfAt(block + 82) * float(both >> 4);
    return Quad(halfAt(block + 80), int(both & 15u), ivec4(pairs(block + 16, j)), minimum);
}

Quad quadOfQ3K(uint block, uint j) {
    uint group = j / 16;
    uint low = byteAt(block + 96 + group % 8) >> (group / 8 * 4) & 15u;
    uint high = byteAt(block + 104 + group % 4) >> (group / 4 * 2) & 3u;
    ivec4 codes = ivec4(pairs(block + 32, j) | planeBits(block, j) << 2) - 4;
    return Quad(halfAt(block + 108), int(low | high << 4) - 32, codes, 0);
}

Quad quadOfQ4KOrQ5K(uint block, uint j, bool hasFifthBits) {
    uint group = j / 32, fields = block + 4 + group % 4;
    uvec2 bytes = uvec2(byteAt(fields), byteAt(fields + 4)); // of the scale and of the minimum
    uvec2 multiples = group < 4 ? bytes & 63u : uvec2(byteAt(fields + 8)) >> uvec2(0, 4) & 15u | bytes >> 6 << 4;
    uvec4 codes = nibbles(block + (hasFifthBits ? 48 : 16), j, 32);
    if (hasFifthBits) {
        codes |= planeBits(block + 16, j) << 4;
    }
    return Quad(halfAt(block), int(multiples.x), ivec4(codes), halfAt(block + 2) * float(multiples.y));
}

Quad quadOfQ6K(uint block, uint j) {
    ivec4 codes = ivec4(nibbles(block, j, 64) | pairs(block + 128, j) << 4) - 32;
    return Quad(halfAt(block + 208), int(byteAt(block + 192 + j / 16) << 24) >> 24, codes, 0);
}

Quad quadOfIQ4XS(uint block, uint j) {
    uint group = j / 32;
    uint low = wordAt(block + 4) >> (4 * group) & 15u, high = wordAt(block + 2) >> (2 * group) & 3u;
    return Quad(halfAt(block), int(low | high << 4) - 32, iq4Values(nibbles(block + 8, j, 16)), 0);
}

// The scales of both FP4 formats are halved, as their codes are doubled. As in ggml, none is a NaN.

Quad quadOfMXFP4(uint block, uint j) {
    uint exponent = byteAt(block);
    uint bits = exponent < 2 ? 1u << (21 + exponent) : (exponent - 1) << 23;
    return Quad(uintBitsToFloat(bits), 1, doubledE2M1(nibbles(block + 1, j, 16)), 0);
}

Quad quadOfNVFP4(uint block, uint j) {
    uint code = byteAt(block + j / 16);
    float scale = code == 0x7f ? 0 : 0.5 * e4m3Magnitudes(uvec4(code)).x;
    return Quad(scale, 1, doubledE2M1(nibbles(block + 4, j, 8)), 0);
}

Quad quadOf(uint format, uint block, uint j) {
    switch (format) {
    case Q8_0:
        return Quad(halfAt(block), 1, signedBytes(fourBytesAt(block + 2 + j)), 0);
    case Q4_0:
        return Quad(halfAt(block), 1, ivec4(nibbles(block + 2, j, 16)) - 8, 0);
    case Q4_1:
        return Quad(halfAt(block), 1, ivec4(nibbles(block + 4, j, 16)), -halfAt(block + 2));
    case Q5_0:
        return Quad(halfAt(block), 1, fiveBits(block + 2, j) - 16, 0);
    case Q5_1:
        return Quad(halfAt(block), 1, fiveBits(block + 4, j), -halfAt(block + 2));
    case Q2_K:
        return quadOfQ2K(block, j);
    case Q3_K:
        return quadOfQ3K(block, j);
    case Q4_K:
    case Q5_K:
        return quadOfQ4KOrQ5K(block, j, format == Q5_K);
    case Q6_K:
        return quadOfQ6K(block, j);
    case IQ4_NL:
        return Quad(halfAt(block), 1, iq4Values(nibbles(block + 2, j, 16)), 0);
    case IQ4_XS:
        return quadOfIQ4XS(block, j);
    case MXFP4:
        return quadOfMXFP4(block, j);
    default:
        return quadOfNVFP4(block, j);
    }
}
