#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "common.glsl"
#include "activation.glsl"
#include "faults.glsl"
#include "softplus.glsl"

// Takes some tokens of each segment through the gated delta rule, and replaces their values by the outputs.
//
// Along y the workgroups are the segments, and along x each head's blocks of columns. An invocation holds one column of
// the state in its registers, so it needs no sum from another. The queries and keys come normalised.

layout(local_size_x = 64) in;

const uint COLUMNS = gl_WorkGroupSize.x; // device.StateStep
const uint QUADS = 32;                   // vec4s in the longest key; a shorter one is padded with zeros
const uint STAGED = 8;                   // tokens in shared memory at a time

layout(binding = 0) buffer Values { float values[]; };
layout(binding = 1) buffer States { float states[]; }; // [slot × heads, block × keySize × COLUMNS]
layout(binding = 2) readonly buffer Queries { float queries[]; };
layout(binding = 3) readonly buffer Keys { float keys[]; };
layout(binding = 4) readonly buffer Betas { float betas[]; };
layout(binding = 5) readonly buffer Decays { float decays[]; };
layout(binding = 6) readonly buffer Biases { float biases[]; };
layout(binding = 7) readonly buffer Rates { float rates[]; };
layout(binding = 8) readonly buffer KeyHeads { uint keyHeads[]; };
// For each segment: its first row, its length, its earlier tokens, and its state's slot or NO_SLOT.
layout(binding = 9) readonly buffer Segments { uint segments[]; };

const uint NO_SLOT = 0xffffffffu;

layout(push_constant) uniform Push {
    View values, states, queries, keys, betas, decays, biases, rates, keyHeads, segments;
    uint firstOffset, tokens; // of each segment, for this dispatch
    uint heads, keySize, valueSize;
    uint decayChannels; // of a head
    float lowerBound;
} push;

shared vec4 stagedQueries[STAGED][QUADS], stagedKeys[STAGED][QUADS], stagedDecays[STAGED][QUADS];

// nearOneExp is exp. An error in a decay near 1 grows with each token, so there it takes Taylor's series.
float nearOneExp(float x) {
    return abs(x) < 0.0625 ? 1 + x * (1 + x * (0.5 + x * (1.0 / 6 + x * (1.0 / 24)))) : exp(x);
}

float decayAt(uint row, uint head, uint channel) {
    uint column = head * push.decayChannels + channel % push.decayChannels;
    float z = decays[at(push.decays, row, column)] + biases[push.biases.start + column];
    float rate = rates[push.rates.start + head];
    float decay = nearOneExp(push.lowerBound != 0 ? push.lowerBound * logistic(rate * z) : -rate * softplus(z));
    return isFinite(z) && isFinite(rate) ? decay : spoilt(decay);
}

void stage(uint firstRow, uint count, uint head) {
    uint keyColumn = keyHeads[push.keyHeads.start + head] * push.keySize;
    barrier(); // what was staged has been used
    for (uint index = gl_LocalInvocationIndex; index < count * QUADS; index += COLUMNS) {
        uint token = index / QUADS, quad = index % QUADS, row = firstRow + token;
        vec4 query = vec4(0), key = vec4(0), decay = vec4(0);
        for (uint part = 0; part < 4 && 4 * quad + part < push.keySize; part++) {
            uint channel = 4 * quad + part;
            query[part] = queries[at(push.queries, row, keyColumn + channel)];
            key[part] = keys[at(push.keys, row, keyColumn + channel)];
            decay[part] = part > 0 && push.decayChannels == 1 ? decay.x : decayAt(row, head, channel);
        }
        stagedQueries[token][quad] = query;
        stagedKeys[token][quad] = key;
        stagedDecays[token][quad] = decay;
    }
    barrier();
}

float sumOf(vec4 parts) {
    return parts.x + parts.y + parts.z + parts.w;
}

void main() {
    uint segment = at(push.segments, gl_WorkGroupID.y, 0);
    uint startRow = segments[segment], end = min(segments[segment + 1], push.firstOffset + push.tokens);
    uint earlier = segments[segment + 2], slot = segments[segment + 3];
    if (push.firstOffset > 0 && push.firstOffset >= end) {
        return;
    }
    uint head = gl_WorkGroupID.x % push.heads, block = gl_WorkGroupID.x / push.heads, lane = gl_LocalInvocationIndex;
    uint column = block * COLUMNS + lane;
    uint stored = at(push.states, slot * push.heads + head, block * push.keySize * COLUMNS + lane);

    // Every index into the state is a constant, or it would leave the registers.
    vec4 state[QUADS];
    uint storedChannels = earlier + push.firstOffset > 0 ? push.keySize : 0;
    [[unroll]] for (uint quad = 0; quad < QUADS; quad++) {
        vec4 parts = vec4(0);
        [[dont_unroll]] for (uint channel = 4 * quad; channel < min(4 * quad + 4, storedChannels); channel++) {
            parts[channel % 4] = states[stored + channel * COLUMNS];
        }
        state[quad] = parts;
    }

    for (uint first = push.firstOffset; first < end; first += STAGED) {
        uint count = min(STAGED, end - first);
        stage(startRow + first, count, head);
        [[dont_unroll]] for (uint token = 0; token < count && column < push.valueSize; token++) {
            uint row = startRow + first + token, place = at(push.values, row, head * push.valueSize + column);
            float value = values[place], beta = betas[at(push.betas, row, head)];
            vec4 recalled = vec4(0), read = vec4(0);
            [[unroll]] for (uint quad = 0; quad < QUADS; quad++) {
                state[quad] *= stagedDecays[token][quad];
                recalled += state[quad] * stagedKeys[token][quad];
            }
            float correction = (isFinite(beta) ? logistic(beta) : spoilt(beta)) * (value - sumOf(recalled));
            [[unroll]] for (uint quad = 0; quad < QUADS; quad++) {
                state[quad] += correction * stagedKeys[token][quad];
                read += state[quad] * stagedQueries[token][quad];
            }
            values[place] = sumOf(read);
        }
    }

    storedChannels = slot != NO_SLOT ? push.keySize : 0;
    [[unroll]] for (uint quad = 0; quad < QUADS; quad++) {
        vec4 parts = state[quad];
        [[dont_unroll]] for (uint channel = 4 * quad; channel < min(4 * quad + 4, storedChannels); channel++) {
            states[stored + channel * COLUMNS] = parts[channel % 4];
        }
    }
}
