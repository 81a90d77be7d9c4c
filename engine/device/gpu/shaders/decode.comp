#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// Decodes stored weights to float32. y numbers the parts, which may differ in format, and the workgroups along x share
// one. An invocation takes four neighbours in a row at a time.

layout(local_size_x = 128) in;

// Words, not floats: the float formats keep every bit.
layout(binding = 0) writeonly buffer Targets { uint targets[]; };
// It has two words to spare after the last part.
layout(binding = 1) readonly buffer Stored { uint stored[]; };
layout(binding = 2) readonly buffer Table { uint table[]; }; // of Parts

layout(push_constant) uniform Push {
    View target, stored, table;
    uint columns;
} push;

#include "numbers.glsl"
#include "blocks.glsl"

const uint F32 = 0, F16 = 1, BF16 = 30; // ggml's ids
const uint CODES = 256;                 // plus the number of codes that have a grid of scales

// Part is consecutive rows of a matrix. Its starts are in bytes.
struct Part {
    uint format, targetRow, rows, start, rowBytes;
    uint groupColumns; // of a block, or of a scale in the grid
    uint blockBytes;
    uint scales, scalesStart, lineBytes, lineRows; // as in device.Encoding
    uint skippedRows;                              // that share the first line, and come before the part
    float factor;
};

Part partOf(uint index) {
    uint entry = at(push.table, index, 0), base = 4 * push.stored.start;
    return Part(
        table[entry], table[entry + 1], table[entry + 2], base + table[entry + 3], table[entry + 4],
        table[entry + 5], table[entry + 6],
        table[entry + 7], base + table[entry + 8], table[entry + 9], table[entry + 10],
        table[entry + 11], uintBitsToFloat(table[entry + 12]));
}

// weightsAt returns bits. Those beyond the end of the row mean nothing. Each product is rounded as on the CPU.
uvec4 weightsAt(Part part, uint row, uint column) {
    uint start = part.start + row * part.rowBytes;
    if (part.format == F32) {
        uvec4 offsets = start + 4 * min(column + uvec4(0, 1, 2, 3), push.columns - 1);
        return uvec4(wordAt(offsets.x), wordAt(offsets.y), wordAt(offsets.z), wordAt(offsets.w));
    }
    if (part.format == F16 || part.format == BF16) {
        uvec4 shorts = fourShortsAt(start + 2 * column);
        return part.format == F16 ? halfBits(shorts) : shorts << 16;
    }
    uint group = column / part.groupColumns;
    if (part.format > CODES) {
        uint line = part.scalesStart + (part.skippedRows + row) / part.lineRows * part.lineBytes;
        precise float scale = scaleAt(part.scales, line, group) * part.factor;
        precise vec4 weights = codesAt(part.format - CODES, start, column) * scale;
        return floatBitsToUint(weights);
    }
    Quad quad = quadOf(part.format, start + group * part.blockBytes, column - group * part.groupColumns);
    precise float scale = quad.unit * float(quad.multiple);
    precise vec4 weights = (scale * vec4(quad.codes) - quad.minimum) * part.factor;
    return floatBitsToUint(weights);
}

void main() {
    Part part = partOf(gl_WorkGroupID.y);
    uint rowQuads = (push.columns + 3) / 4, invocations = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    for (uint index = gl_GlobalInvocationID.x; index < part.rows * rowQuads; index += invocations) {
        uint row = index / rowQuads, column = 4 * (index - row * rowQuads);
        uvec4 weights = weightsAt(part, row, column);
        uint place = at(push.target, part.targetRow + row, column), left = push.columns - column;
        targets[place] = weights.x;
        if (left > 1) {
            targets[place + 1] = weights.y;
        }
        if (left > 2) {
            targets[place + 2] = weights.z;
        }
        if (left > 3) {
            targets[place + 3] = weights.w;
        }
    }
}
