#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// Adds the weighted outputs of a group of networks to their tokens' sums. There is a workgroup for each row of the
// outputs. That of a token's first row adds all of the token's, in their order.

layout(local_size_x = 128) in;

layout(binding = 0) buffer Sums { float sums[]; };
layout(binding = 1) readonly buffer Outputs { float outputs[]; };
// For each row: its token × slots + a slot; whether it is the token's first; and the token's next row, or 0.
layout(binding = 2) readonly buffer Choices { uint choices[]; };
layout(binding = 3) readonly buffer Weights { float weights[]; }; // [tokens, slots]
layout(binding = 4) writeonly buffer Norms { float norms[]; };    // likewise

layout(push_constant) uniform Push {
    View sums, outputs, choices, weights, norms;
    uint firstRow, width, slots;
    bool weighsOutputs, weighedInputs, wantsNorms;
} push;

shared float squares[gl_WorkGroupSize.x];

float weightOf(uint row) {
    uint choice = choices[at(push.choices, row, 0)];
    return weights[at(push.weights, choice / push.slots, choice % push.slots)];
}

void storeNorm(uint row, uint choice) {
    uint own = gl_LocalInvocationIndex;
    float sum = 0;
    for (uint column = own; column < push.width; column += gl_WorkGroupSize.x) {
        float value = outputs[at(push.outputs, row, column)];
        sum = fma(value, value, sum);
    }
    squares[own] = sum;
    for (uint apart = gl_WorkGroupSize.x / 2; apart > 0; apart /= 2) {
        barrier();
        if (own < apart) {
            squares[own] += squares[own + apart];
        }
    }
    if (own == 0) {
        float norm = isFinite(squares[0]) ? sqrt(squares[0]) : squares[0];
        if (push.weighedInputs && weightOf(row) != 0) {
            norm /= weightOf(row); // so that its product with the weight is the output's norm
        }
        norms[at(push.norms, choice / push.slots, choice % push.slots)] = norm;
    }
}

void main() {
    uint first = push.firstRow + gl_WorkGroupID.x, choice = choices[at(push.choices, first, 0)];
    if (push.wantsNorms) {
        storeNorm(first, choice);
    }
    if (choices[at(push.choices, first, 1)] == 0) {
        return;
    }
    for (uint column = gl_LocalInvocationIndex; column < push.width; column += gl_WorkGroupSize.x) {
        uint place = at(push.sums, choice / push.slots, column), row = first;
        precise float sum = sums[place];
        do {
            sum = fma(push.weighsOutputs ? weightOf(row) : 1.0, outputs[at(push.outputs, row, column)], sum);
            row = choices[at(push.choices, row, 2)];
        } while (row != 0);
        sums[place] = sum;
    }
}
