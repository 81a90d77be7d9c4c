#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// Clips, sharpens and turns heads in place. The invocation for the first value of a pair does both.

layout(local_size_x = 128) in;

layout(binding = 0) buffer Values { float values[]; };
layout(binding = 1) readonly buffer Angles { float angles[]; };             // each row: cosines, and then sines
layout(binding = 2) readonly buffer Entries { uint entries[]; };            // each token's row of the angles
layout(binding = 3) readonly buffer Temperatures { float temperatures[]; }; // each token's factor

layout(push_constant) uniform Push {
    View values, angles, entries, temperatures;
    uint rows, width;
    uint size, turnFrom, pairs; // of a head; no pairs if nothing is turned
    uint neighbours, turnsBack, hasTemperatures;
    float clip; // 0 for none
} push;

float unturned(uint row, uint column) {
    float value = values[at(push.values, row, column)];
    if (push.clip != 0 && isFinite(value)) {
        value = clamp(value, -push.clip, push.clip);
    }
    return push.hasTemperatures != 0 ? value * temperatures[at(push.temperatures, row, 0)] : value;
}

void main() {
    uint invocations = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    for (uint index = gl_GlobalInvocationID.x; index < push.rows * push.width; index += invocations) {
        uint row = index / push.width, column = index % push.width;
        uint inHead = column % push.size, turned = inHead - push.turnFrom;
        if (inHead < push.turnFrom || turned >= 2 * push.pairs) {
            values[at(push.values, row, column)] = unturned(row, column);
            continue;
        }
        bool neighbours = push.neighbours != 0;
        if (neighbours ? turned % 2 == 1 : turned >= push.pairs) {
            continue;
        }
        uint pair = neighbours ? turned / 2 : turned, partner = column + (neighbours ? 1 : push.pairs);
        uint angle = at(push.angles, entries[at(push.entries, row, 0)], pair);
        float cosine = angles[angle], sine = angles[angle + push.pairs] * (push.turnsBack != 0 ? -1.0 : 1.0);
        float x = unturned(row, column), y = unturned(row, partner);
        values[at(push.values, row, column)] = x * cosine - y * sine;
        values[at(push.values, row, partner)] = y * cosine + x * sine;
    }
}
