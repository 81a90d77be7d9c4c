#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "faults.glsl"

// Reduces each row, or each pair of rows, to a few numbers, in one workgroup.

layout(local_size_x = 128) in;
#include "teams.glsl"

// For each row, the ref's largest magnitude, or in a comparison a rowSums of statistics.go.
layout(binding = 0) writeonly buffer Results { uint results[]; };
layout(binding = 1) readonly buffer Refs { float refs[]; };
layout(binding = 2) readonly buffer Coders { float coders[]; };

layout(push_constant) uniform Push {
    View results, ref, coder;
    uint rows, width;
    uint compares;
} push;

const uint LANES = gl_WorkGroupSize.x;

// valuesAt returns the ref's value, the coder's, and half their difference, which cannot overflow.
vec3 valuesAt(uint row, uint column) {
    float ref = refs[at(push.ref, row, column)];
    float coder = push.compares != 0 ? coders[at(push.coder, row, column)] : ref;
    precise float halfError = 0.5 * coder - 0.5 * ref;
    return vec3(ref, coder, halfError);
}

void main() {
    uint row = groupIndex(), lane = gl_LocalInvocationIndex;
    if (row >= push.rows) {
        return;
    }
    uvec3 largest = uvec3(0);
    for (uint column = lane; column < push.width; column += LANES) {
        vec3 values = valuesAt(row, column);
        largest = max(largest, uvec3(magnitudeBits(values.x), magnitudeBits(values.y), magnitudeBits(values.z)));
    }
    largest = teamMax(uvec4(largest, 0), LANES).xyz;
    if (push.compares == 0) {
        if (lane == 0) {
            results[at(push.results, row, 0)] = largest.x;
        }
        return;
    }

    // All four sums take the same steps, so equal rows give equal sums.
    vec3 scales = vec3(scaleFor(largest.x), scaleFor(largest.y), scaleFor(largest.z));
    precise vec4 sums = vec4(0);
    for (uint column = lane; column < push.width; column += LANES) {
        precise vec3 values = valuesAt(row, column) * scales;
        sums = fma(values.xyzx, values.xyzy, sums);
    }
    sums = teamSum(sums, LANES);

    // The residual is the part of the coder's row that is at right angles to the ref's.
    float slope = sums.w == sums.x ? 1.0 : sums.w / sums.x, residual = 0;
    for (uint column = lane; column < push.width; column += LANES) {
        precise vec3 values = valuesAt(row, column) * scales;
        precise float rest = fma(-slope, values.x, values.y);
        residual += rest * rest;
    }
    residual = teamSum(vec4(residual), LANES).x;

    if (lane == 0) {
        uint place = at(push.results, row, 0);
        for (uint index = 0; index < 3; index++) {
            bool sound = isFinite(uintBitsToFloat(largest[index]));
            results[place + index] = floatBitsToUint(sound ? scales[index] : spoilt(scales[index]));
        }
        for (uint index = 0; index < 4; index++) {
            results[place + 3 + index] = floatBitsToUint(sums[index]);
        }
        results[place + 7] = floatBitsToUint(residual);
    }
}
