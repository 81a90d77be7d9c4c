#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "common.glsl"
#include "activation.glsl"
#include "product.glsl"

// Multiplies in float32. Each sum takes its terms in the order of the columns.

// The invocations form a grid, and each has every DOWNth row and every ACROSSth column of the tile.
const uint ACROSS = TILE / 4, DOWN = 8, OWN_ROWS = TILE / DOWN, INVOCATIONS = ACROSS * DOWN;
// So many vectors of each row are staged at a time. One more between rows spreads them over the memory's banks.
const uint STEP = 8, PITCH = STEP + 1;

layout(local_size_x = INVOCATIONS) in;

layout(binding = 1) readonly buffer Inputs { float inputs[]; };
layout(binding = 2) readonly buffer Weights { float weights[]; };

// The inputs and then the weights; in the end, the sums.
shared vec4 staged[2 * TILE * PITCH];

void stage(uint done) {
    uint vector = gl_LocalInvocationIndex % STEP;
    uvec4 wanted = done + 4 * vector + uvec4(0, 1, 2, 3);
    uvec4 columns = min(wanted, push.depth - 1);
    bvec4 exists = equal(wanted, columns);
    for (uint row = gl_LocalInvocationIndex / STEP; row < TILE; row += INVOCATIONS / STEP) {
        uvec4 i = rowStarts[row] + columns, w = rowStarts[TILE + row] + columns;
        vec4 someInputs = vec4(inputs[i.x], inputs[i.y], inputs[i.z], inputs[i.w]);
        vec4 someWeights = vec4(weights[w.x], weights[w.y], weights[w.z], weights[w.w]);
        staged[row * PITCH + vector] = mix(vec4(0), someInputs, exists);
        staged[(TILE + row) * PITCH + vector] = mix(vec4(0), someWeights, exists);
    }
}

void main() {
    Tile tile = ownTile();
    findRows(tile, INVOCATIONS);
    barrier();

    uint x = gl_LocalInvocationIndex % ACROSS, y = gl_LocalInvocationIndex / ACROSS;
    precise vec4 sums[OWN_ROWS];
    [[unroll]] for (uint own = 0; own < OWN_ROWS; own++) {
        sums[own] = vec4(0);
    }
    for (uint done = 0; done < push.depth; done += 4 * STEP) {
        stage(done);
        barrier();
        [[dont_unroll]] for (uint vector = 0; vector < STEP; vector++) {
            uint first = (TILE + x) * PITCH + vector, apart = ACROSS * PITCH;
            mat4 byDepth = transpose(
                mat4(staged[first], staged[first + apart], staged[first + 2 * apart], staged[first + 3 * apart]));
            [[unroll]] for (uint own = 0; own < OWN_ROWS; own++) {
                vec4 values = staged[(y + own * DOWN) * PITCH + vector];
                [[unroll]] for (uint term = 0; term < 4; term++) {
                    sums[own] = fma(vec4(values[term]), byDepth[term], sums[own]);
                }
            }
        }
        barrier();
    }

    [[unroll]] for (uint own = 0; own < OWN_ROWS; own++) {
        staged[(y + own * DOWN) * ACROSS + x] = sums[own];
    }
    barrier();
    for (uint index = gl_LocalInvocationIndex; index < tile.rows * TILE; index += INVOCATIONS) {
        uint row = index / TILE, column = index % TILE;
        if (column < tile.columns) {
            finish(tile, row, column, staged[row * ACROSS + column % ACROSS][column / ACROSS]);
        }
    }
}
