#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "halves.glsl"

// Rounds a row to halves in each workgroup. A power of two takes its largest magnitude to between 2¹⁴ and 2¹⁵, so
// nothing overflows, and values down to 2⁻²⁸ of the largest keep all 11 bits. A row that is not finite becomes zeros
// times a NaN.

layout(local_size_x = 128) in;

layout(binding = 0) writeonly buffer Halves { uint halves[]; };
layout(binding = 1) readonly buffer Values { uint values[]; };

layout(push_constant) uniform Push {
    View halves, values;
    uint width;
} push;

const uint FRACTION_BITS = 23, BIAS = 127, NOT_FINITE = 255, TOP_EXPONENT = 14;

shared uint largest; // the bits of a magnitude

// rounded keeps 11 bits of a scaled value, with ties to even. Some drivers' conversions would round towards 0.
float rounded(uint row, uint column, float factor) {
    if (column >= push.width) {
        return 0;
    }
    uint bits = floatBitsToUint(uintBitsToFloat(values[at(push.values, row, column)]) * factor);
    return uintBitsToFloat((bits + 0xfffu + (bits >> 13 & 1u)) & ~0x1fffu);
}

void main() {
    uint row = gl_WorkGroupID.x, own = 0;
    if (gl_LocalInvocationIndex == 0) {
        largest = 0;
    }
    barrier();
    for (uint column = gl_LocalInvocationIndex; column < push.width; column += gl_WorkGroupSize.x) {
        own = max(own, values[at(push.values, row, column)] & 0x7fffffffu);
    }
    atomicMax(largest, own);
    barrier();

    bool faulty = largest >> FRACTION_BITS == NOT_FINITE;
    uint exponent = max(largest >> FRACTION_BITS, TOP_EXPONENT + 1) - TOP_EXPONENT; // of the scale, with its bias
    float factor = uintBitsToFloat((2 * BIAS - exponent) << FRACTION_BITS);
    uint words = scaleWord(push.width);
    for (uint word = gl_LocalInvocationIndex; word < words; word += gl_WorkGroupSize.x) {
        vec2 pair = vec2(rounded(row, 2 * word, factor), rounded(row, 2 * word + 1, factor));
        halves[at(push.halves, row, word)] = faulty ? 0 : packHalf2x16(pair);
    }
    if (gl_LocalInvocationIndex == 0) {
        halves[at(push.halves, row, words)] = faulty ? 0x7fc00000u : exponent << FRACTION_BITS;
    }
}
