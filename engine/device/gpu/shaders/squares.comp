#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// Goes on with the sums of the squares of some matrices' inputs. An invocation takes one column through a run of rows
// in their order, so waves do not change a bit of a sum. y counts the matrices.

layout(local_size_x = 64) in;

layout(binding = 0) buffer Sums { float sums[]; }; // [matrices, width]
layout(binding = 1) readonly buffer Inputs { float inputs[]; };
layout(binding = 2) readonly buffer Runs { uint runs[]; }; // for each matrix: its first row, and its number of rows
// These two are as in product.glsl.
layout(binding = 3) readonly buffer Choices { uint choices[]; };
layout(binding = 4) readonly buffer Factors { float factors[]; };

layout(push_constant) uniform Push {
    View sums, inputs, runs, choices, factors;
    uint width, slots;
    bool hasFactors;
    uint from, to; // the part of each run that this dispatch takes
} push;

void main() {
    uint column = gl_GlobalInvocationID.x, matrix = gl_WorkGroupID.y;
    if (column >= push.width) {
        return;
    }
    uint first = runs[at(push.runs, matrix, 0)], end = first + min(runs[at(push.runs, matrix, 1)], push.to);
    precise float sum = sums[at(push.sums, matrix, column)];
    for (uint row = first + push.from; row < end; row++) {
        uint token = row, slot = 0;
        if (push.slots != 0) {
            uint choice = choices[at(push.choices, row, 0)];
            token = choice / push.slots;
            slot = choice % push.slots;
        }
        float value = inputs[at(push.inputs, token, column)];
        if (push.hasFactors) {
            value *= factors[at(push.factors, token, slot)];
        }
        sum += value * value;
    }
    sums[at(push.sums, matrix, column)] = sum;
}
