#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// Takes statistics of a band of logits. A workgroup has one row, or one logit to pick. logits.go reads the results.

layout(local_size_x = 128) in;

layout(binding = 0) writeonly buffer Results { uint results[]; };
layout(binding = 1) readonly buffer Logits { float logits[]; };
layout(binding = 2) readonly buffer Others { uint others[]; }; // each action says what these are

const uint SUM = 0, RANK = 1, COUNT_AHEAD = 2, PICK = 3;
const uint MOST_WIDTH = 2048;

layout(push_constant) uniform Push {
    View results, logits, others;
    uint action;
    uint width, firstID;
    uint top; // for RANK
} push;

// keyOf orders floats as integers, with both zeros equal. It orders NaNs too, so that every logit has one rank.
uint keyOf(uint bits) {
    const uint SIGN = 0x80000000u;
    return bits <= SIGN ? bits | SIGN : ~bits + 1;
}

float valueOf(uint key) {
    const uint SIGN = 0x80000000u;
    return uintBitsToFloat(key >= SIGN ? key - SIGN : ~key + 1);
}

float logitAt(uint row, uint column) {
    return logits[at(push.logits, row, column)];
}

uint keyAt(uint row, uint column) {
    return keyOf(floatBitsToUint(logitAt(row, column)));
}

uint otherAt(uint row, uint column) {
    return others[at(push.others, row, column)];
}

// Integer atomics give the same result in any order.
shared uint refKey, coderKey, refTop, faults, count;
shared vec4 partialSums[gl_WorkGroupSize.x];
shared uvec2 candidates[MOST_WIDTH]; // a key and a column

// curvature is exp(-x) - 1 + x, for x within ±0.5, by Taylor's series.
float curvature(float x) {
    float tail = 1.0 / 720 - x * (1.0 / 5040 - x * (1.0 / 40320 - x / 362880));
    return x * x * (1.0 / 2 - x * (1.0 / 6 - x * (1.0 / 24 - x * (1.0 / 120 - x * tail))));
}

// sum reduces the ref's logits and the coder's, which are the others. See bandSums.
void sum(uint row, uint own) {
    uint ownRefKey = 0, ownCoderKey = 0, ownFaults = 0;
    for (uint column = own; column < push.width; column += gl_WorkGroupSize.x) {
        ownRefKey = max(ownRefKey, keyAt(row, column));
        ownCoderKey = max(ownCoderKey, keyOf(otherAt(row, column)));
        ownFaults |= isFinite(logitAt(row, column)) ? 0u : 1u;
        ownFaults |= isFinite(uintBitsToFloat(otherAt(row, column))) ? 0u : 2u;
    }
    atomicMax(refKey, ownRefKey);
    atomicMax(coderKey, ownCoderKey);
    atomicOr(faults, ownFaults);
    barrier();
    for (uint column = own; column < push.width; column += gl_WorkGroupSize.x) {
        if (keyAt(row, column) == refKey) {
            atomicMin(refTop, column);
        }
    }
    barrier();

    float refLargest = valueOf(refKey), coderLargest = valueOf(coderKey);
    float coderAtRefTop = uintBitsToFloat(otherAt(row, refTop));
    vec4 sums = vec4(0);
    for (uint column = own; column < push.width; column += gl_WorkGroupSize.x) {
        float ref = logitAt(row, column), coder = uintBitsToFloat(otherAt(row, column));
        precise float gap = (ref - coder) - (refLargest - coderAtRefTop);
        float weight = exp(ref - refLargest), curved = weight * curvature(gap);
        if (abs(gap) > 0.5) {
            const float BEFORE_OVERFLOW = 60; // a sum with such a term is not used
            curved = exp(min(coder - coderAtRefTop, BEFORE_OVERFLOW)) + weight * (gap - 1);
        }
        sums += vec4(weight, weight * gap, curved, exp(coder - coderLargest));
    }
    partialSums[own] = sums;
    for (uint apart = gl_WorkGroupSize.x / 2; apart > 0; apart /= 2) {
        barrier();
        if (own < apart) {
            partialSums[own] += partialSums[own + apart];
        }
    }
    if (own == 0) {
        uvec4 head = uvec4(refTop << 2 | faults, floatBitsToUint(vec3(refLargest, coderLargest, coderAtRefTop)));
        for (uint word = 0; word < 4; word++) {
            results[at(push.results, row, word)] = head[word];
            results[at(push.results, row, 4 + word)] = floatBitsToUint(partialSums[0][word]);
        }
    }
}

// rank merges the band into the best logits so far, which are the others: an id and a logit for each, the best first.
void rank(uint row, uint own) {
    uint known = min(push.top, push.firstID);
    for (uint column = own; column < push.width; column += gl_WorkGroupSize.x) {
        uint key = keyAt(row, column);
        if (known < push.top || key > keyOf(otherAt(row, 2 * known - 1))) {
            candidates[atomicAdd(count, 1)] = uvec2(key, column);
        }
    }
    barrier();
    // Each finds its place by counting those before it, which does not depend on the order of the candidates.
    for (uint index = own; index < known + count; index += gl_WorkGroupSize.x) {
        uint id, key, place;
        if (index < known) {
            id = otherAt(row, 2 * index);
            key = keyOf(otherAt(row, 2 * index + 1));
            place = index;
        } else {
            id = push.firstID + candidates[index - known].y;
            key = candidates[index - known].x;
            place = 0;
            while (place < known && keyOf(otherAt(row, 2 * place + 1)) >= key) {
                place++;
            }
        }
        for (uint other = 0; other < count && place < push.top; other++) {
            uvec2 rival = candidates[other];
            place += uint(rival.x > key || rival.x == key && push.firstID + rival.y < id);
        }
        if (place < push.top) {
            results[at(push.results, row, 2 * place)] = id;
            results[at(push.results, row, 2 * place + 1)] = floatBitsToUint(valueOf(key));
        }
    }
}

// countAhead counts the logits that rank before another. The others have its id and its value.
void countAhead(uint row, uint own) {
    uint id = otherAt(row, 0), key = keyOf(otherAt(row, 1)), ahead = 0;
    for (uint column = own; column < push.width; column += gl_WorkGroupSize.x) {
        uint rival = keyAt(row, column);
        ahead += uint(rival > key || rival == key && push.firstID + column < id);
    }
    atomicAdd(count, ahead);
    barrier();
    if (own == 0) {
        results[at(push.results, row, 0)] = count;
    }
}

void main() {
    uint row = gl_WorkGroupID.x, own = gl_LocalInvocationIndex;
    if (own == 0) {
        refKey = coderKey = faults = count = 0;
        refTop = push.width - 1;
    }
    barrier();
    if (push.action == SUM) {
        sum(row, own);
    } else if (push.action == RANK) {
        rank(row, own);
    } else if (push.action == COUNT_AHEAD) {
        countAhead(row, own);
    } else if (own == 0) { // the others have a row and a column
        results[at(push.results, row, 0)] = floatBitsToUint(logitAt(otherAt(row, 0), otherAt(row, 1)));
    }
}
