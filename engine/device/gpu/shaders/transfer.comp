#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// Copies, clears or adds [rows, width] values. The workgroups along x share one transfer, and y numbers the transfers.

layout(local_size_x = 128) in;

// Words, not floats: a copy must keep every bit, and some tensors hold masks.
layout(binding = 0) buffer Targets { uint targets[]; };
layout(binding = 1) readonly buffer Sources { uint sources[]; };
// For each transfer: the target's start and stride, the source's, the rows and the width.
layout(binding = 2) readonly buffer Table { uint table[]; };

const uint COPY = 0, COPY_LISTED = 1, ZERO = 2, ADD_SCALED = 3;

layout(push_constant) uniform Push {
    View target, source, table;
    uint action;
    uint rows, width; // unless they are listed
    float factor;
} push;

void main() {
    View target = push.target, source = push.source;
    uint rows = push.rows, width = push.width;
    if (push.action == COPY_LISTED) {
        uint entry = at(push.table, gl_WorkGroupID.y, 0);
        target = View(target.start + table[entry], table[entry + 1]);
        source = View(source.start + table[entry + 2], table[entry + 3]);
        rows = table[entry + 4];
        width = table[entry + 5];
    }
    uint invocations = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    for (uint index = gl_GlobalInvocationID.x; index < rows * width; index += invocations) {
        uint row = index / width, column = index % width;
        uint place = at(target, row, column), word = 0;
        if (push.action != ZERO) {
            word = sources[at(source, row, column)];
        }
        if (push.action == ADD_SCALED) {
            word = floatBitsToUint(fma(push.factor, uintBitsToFloat(word), uintBitsToFloat(targets[place])));
        }
        targets[place] = word;
    }
}
