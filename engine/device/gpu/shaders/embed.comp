#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// Gives each listed token its row of a table, scaled and repeated. A workgroup has one token.

layout(local_size_x = 128) in;

layout(binding = 0) writeonly buffer Targets { float targets[]; };
layout(binding = 1) readonly buffer Rows { float rows[]; };
// For each token: its row of the target, and its row of the table.
layout(binding = 2) readonly buffer Pairs { uint pairs[]; };

layout(push_constant) uniform Push {
    View target, rows, pairs;
    uint tokens, width;
    uint firstColumn, period; // of the table's values that are repeated
    float scale;
} push;

void main() {
    uint token = groupIndex();
    if (token >= push.tokens) {
        return;
    }
    uint targetRow = pairs[at(push.pairs, token, 0)], tableRow = pairs[at(push.pairs, token, 1)];
    for (uint column = gl_LocalInvocationID.x; column < push.width; column += gl_WorkGroupSize.x) {
        float value = rows[at(push.rows, tableRow, push.firstColumn + column % push.period)];
        targets[at(push.target, targetRow, column)] = value * push.scale;
    }
}
