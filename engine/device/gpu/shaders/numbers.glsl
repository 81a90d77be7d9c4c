// Reads the numbers of stored weights, at any offset in bytes, from the buffer `uint stored[]`. Narrow floats are
// widened by their bits, since a driver's own conversion may flush subnormals.

const uint NAN_BITS = 0x7fc00000u, INFINITY_BITS = 0x7f800000u;
// The least subnormals. They are factors because a division need not be exact.
const float HALF_STEP = 1.0 / (1 << 24), E4M3_STEP = 1.0 / (1 << 9);

// The values of device.Number.
const uint E2M1 = 1, E4M3 = 2, E5M2 = 3, E8M0 = 4, FLOAT16 = 5, BFLOAT16 = 6, FLOAT32 = 7;

uint byteAt(uint offset) {
    return stored[offset / 4] >> (offset % 4 * 8) & 0xffu;
}

// wordAt always reads two words. The second shift is in two steps because one by 32 is undefined.
uint wordAt(uint offset) {
    uint shift = offset % 4 * 8;
    return stored[offset / 4] >> shift | stored[offset / 4 + 1] << (31 - shift) << 1;
}

uvec4 fourBytesAt(uint offset) {
    return uvec4(wordAt(offset)) >> uvec4(0, 8, 16, 24) & 0xffu;
}

uvec4 fourShortsAt(uint offset) {
    return uvec2(wordAt(offset), wordAt(offset + 4)).xxyy >> uvec4(0, 16, 0, 16) & 0xffffu;
}

ivec4 signedBytes(uvec4 bytes) {
    return ivec4(bytes << 24) >> 24;
}

// halfBits widens the low 16 bits of each word to the bits of a float32. A NaN keeps its payload and becomes quiet.
uvec4 halfBits(uvec4 halves) {
    uvec4 magnitudes = halves & 0x7fffu;
    uvec4 bits = (magnitudes << 13) + ((127u - 15) << 23);
    bits = mix(bits, floatBitsToUint(vec4(magnitudes) * HALF_STEP), lessThan(magnitudes, uvec4(0x400)));
    bits = mix(bits, uvec4(INFINITY_BITS), equal(magnitudes, uvec4(0x7c00)));
    bits = mix(bits, magnitudes << 13 | NAN_BITS, greaterThan(magnitudes, uvec4(0x7c00)));
    return bits | (halves & 0x8000u) << 16;
}

float halfAt(uint offset) {
    return uintBitsToFloat(halfBits(uvec4(wordAt(offset))).x);
}

// e4m3Magnitudes ignores the signs, and reads the NaN as the number that it would be.
vec4 e4m3Magnitudes(uvec4 codes) {
    uvec4 magnitudes = codes & 0x7fu;
    vec4 normal = uintBitsToFloat((magnitudes << 20) + ((127u - 7) << 23));
    return mix(normal, vec4(magnitudes) * E4M3_STEP, lessThan(magnitudes, uvec4(8)));
}

vec4 e4m3Values(uvec4 codes) {
    uvec4 bits = floatBitsToUint(e4m3Magnitudes(codes)) | (codes & 0x80u) << 24;
    return uintBitsToFloat(mix(bits, uvec4(NAN_BITS), equal(codes & 0x7fu, uvec4(0x7f))));
}

// doubledE2M1 is twice the value of each nibble, which makes it an integer.
ivec4 doubledE2M1(uvec4 nibbles) {
    ivec4 magnitudes = ivec4(uvec4(0xc8643210u) >> (nibbles & 7u) * 4 & 15u);
    return mix(magnitudes, -magnitudes, greaterThan(nibbles, uvec4(7)));
}

// codesAt returns the four codes of a row from a column on, which is a multiple of four.
vec4 codesAt(uint number, uint row, uint column) {
    if (number == E2M1) {
        return 0.5 * vec4(doubledE2M1(uvec4(wordAt(row + column / 2)) >> uvec4(0, 4, 8, 12) & 15u));
    }
    uvec4 codes = fourBytesAt(row + column);
    return number == E4M3 ? e4m3Values(codes) : uintBitsToFloat(halfBits(codes << 8));
}

// scaleAt returns one scale of a line.
float scaleAt(uint number, uint line, uint index) {
    uint size = number == FLOAT32 ? 4 : number >= FLOAT16 ? 2 : 1;
    uint word = wordAt(line + index * size), exponent = word & 0xffu;
    switch (number) {
    case E4M3:
        return e4m3Values(uvec4(word)).x;
    case E8M0:
        return uintBitsToFloat(exponent == 0xff ? NAN_BITS : max(exponent << 23, 1u << 22));
    case FLOAT16:
        return uintBitsToFloat(halfBits(uvec4(word)).x);
    case BFLOAT16:
        return uintBitsToFloat(word << 16);
    default:
        return uintBitsToFloat(word);
    }
}
