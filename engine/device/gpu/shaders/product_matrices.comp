#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#include "common.glsl"
#include "activation.glsl"
#include "halves.glsl"
#include "product.glsl"

// Multiplies rows of halves in cooperative matrices, with sums in float32. Each of four subgroups has a quarter of the
// tile.

layout(local_size_x_id = 0) in;
// The shape of one product, [M, K] by [K, N]. M and N divide QUARTER, and K is a multiple of 8 that divides HALF_STEP.
layout(constant_id = 1) const uint M = 16;
layout(constant_id = 2) const uint N = 16;
layout(constant_id = 3) const uint K = 16;

const uint QUARTER = TILE / 2, DOWN = QUARTER / M, ACROSS = QUARTER / N;
// So many vectors of each row are staged at a time. One more between rows spreads them over the memory's banks.
const uint VECTOR_HALVES = 8, STEP = HALF_STEP / VECTOR_HALVES, PITCH = STEP + 1;

layout(binding = 1) readonly buffer Inputs { uvec4 inputs[]; };
layout(binding = 2) readonly buffer Weights { uvec4 weights[]; };

shared uvec4 staged[2 * TILE * PITCH]; // the inputs and then the weights
shared float scales[2 * TILE];         // likewise
shared float products[TILE * TILE];

#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

void main() {
    Tile tile = ownTile();
    findRows(tile, gl_WorkGroupSize.x);
    barrier();

    uint vectors = scaleWord(push.depth) / 4;
    for (uint row = gl_LocalInvocationIndex; row < TILE; row += gl_WorkGroupSize.x) {
        scales[row] = uintBitsToFloat(inputs[rowStarts[row] / 4 + vectors].x);
        scales[TILE + row] = uintBitsToFloat(weights[rowStarts[TILE + row] / 4 + vectors].x);
    }
    uint firstRow = gl_SubgroupID / 2 * QUARTER, firstColumn = gl_SubgroupID % 2 * QUARTER;
    Sums sums[DOWN * ACROSS];
    [[unroll]] for (uint index = 0; index < DOWN * ACROSS; index++) {
        sums[index] = Sums(0.0);
    }
    for (uint done = 0; done < vectors; done += STEP) {
        for (uint index = gl_LocalInvocationIndex; index < TILE * STEP; index += gl_WorkGroupSize.x) {
            uint row = index / STEP, vector = index % STEP;
            staged[row * PITCH + vector] = inputs[rowStarts[row] / 4 + done + vector];
            staged[(TILE + row) * PITCH + vector] = weights[rowStarts[TILE + row] / 4 + done + vector];
        }
        barrier();
        [[dont_unroll]] for (uint vector = 0; vector < STEP; vector += K / VECTOR_HALVES) {
            coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> right[ACROSS];
            [[unroll]] for (uint x = 0; x < ACROSS; x++) {
                uint start = (TILE + firstColumn + x * N) * PITCH + vector;
                coopMatLoad(right[x], staged, start, PITCH, gl_CooperativeMatrixLayoutColumnMajor);
            }
            [[unroll]] for (uint y = 0; y < DOWN; y++) {
                coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> left;
                uint start = (firstRow + y * M) * PITCH + vector;
                coopMatLoad(left, staged, start, PITCH, gl_CooperativeMatrixLayoutRowMajor);
                [[unroll]] for (uint x = 0; x < ACROSS; x++) {
                    sums[y * ACROSS + x] = coopMatMulAdd(left, right[x], sums[y * ACROSS + x]);
                }
            }
        }
        barrier();
    }

    [[unroll]] for (uint index = 0; index < DOWN * ACROSS; index++) {
        uint start = (firstRow + index / ACROSS * M) * TILE + firstColumn + index % ACROSS * N;
        coopMatStore(sums[index], products, start, TILE, gl_CooperativeMatrixLayoutRowMajor);
    }
    barrier();
    for (uint index = gl_LocalInvocationIndex; index < tile.rows * TILE; index += gl_WorkGroupSize.x) {
        uint row = index / TILE, column = index % TILE;
        if (column < tile.columns) {
            precise float product = products[index] * scales[TILE + column] * scales[row];
            finish(tile, row, column, product);
        }
    }
}
