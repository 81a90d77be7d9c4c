#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "faults.glsl"

// Normalises runs of values, each by one team. An invocation reads only the values that it writes, so the target may
// be the source. A run that holds a NaN or an infinity becomes all NaN.

layout(local_size_x = 128) in;
#include "teams.glsl"

layout(binding = 0) writeonly buffer Targets { float targets[]; };
layout(binding = 1) readonly buffer Sources { float sources[]; };
layout(binding = 2) readonly buffer Weights { float weights[]; };
layout(binding = 3) readonly buffer Biases { float biases[]; };

layout(push_constant) uniform Push {
    View target, source, weights, biases;
    uint rows, width;
    uint size, lanes; // of a run, and of its team
    uint weightCount; // 0 for none
    uint centres;     // for a LayerNorm, which has biases
    float epsilon, factor;
} push;

// Under this, the scaled epsilon stays finite.
const float MOST_SCALE = 1099511627776.0; // 2⁴⁰

float scaledSource(uint row, uint column, float scale) {
    precise float value = sources[at(push.source, row, column)] * scale;
    return value;
}

void main() {
    uint lanes = push.lanes, runsInRow = (push.width + push.size - 1) / push.size;
    uint run = (groupIndex() * gl_WorkGroupSize.x + gl_LocalInvocationIndex) / lanes;
    uint row = run / runsInRow, start = run % runsInRow * push.size;
    uint first = start + gl_LocalInvocationIndex % lanes;
    uint end = row < push.rows ? min(start + push.size, push.width) : 0;

    uint largest = 0;
    for (uint column = first; column < end; column += lanes) {
        largest = max(largest, magnitudeBits(sources[at(push.source, row, column)]));
    }
    largest = teamMax(uvec4(largest), lanes).x;
    float scale = min(scaleFor(largest), MOST_SCALE);

    float mean = 0;
    if (push.centres != 0) {
        for (uint column = first; column < end; column += lanes) {
            mean += scaledSource(row, column, scale);
        }
        mean = teamSum(vec4(mean), lanes).x / push.size;
    }
    float squares = 0;
    for (uint column = first; column < end; column += lanes) {
        float value = scaledSource(row, column, scale) - mean;
        squares += value * value;
    }
    precise float epsilon = push.epsilon * scale * scale;
    float gain = push.factor * inversesqrt(teamSum(vec4(squares), lanes).x / push.size + epsilon);

    for (uint column = first; column < end; column += lanes) {
        precise float value = (scaledSource(row, column, scale) - mean) * gain;
        if (push.weightCount != 0) {
            value *= weights[push.weights.start + column % push.weightCount];
        }
        if (push.centres != 0) {
            value += biases[push.biases.start + column % push.weightCount];
        }
        targets[at(push.target, row, column)] = isFinite(uintBitsToFloat(largest)) ? value : spoilt(value);
    }
}
