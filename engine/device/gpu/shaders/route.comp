#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "activation.glsl"
#include "faults.glsl"
#include "softplus.glsl"

// Chooses and weighs one token's experts in each workgroup. An expert's slot is the number of those that beat it.

layout(local_size_x = 64) in;
#include "teams.glsl"

layout(binding = 0) writeonly buffer Weights { float weights[]; };
layout(binding = 1) buffer Chosen { uint chosen[]; };
layout(binding = 2) readonly buffer Logits { float logits[]; };
layout(binding = 3) readonly buffer Biases { float biases[]; };
layout(binding = 4) readonly buffer Scales { float scales[]; };

const uint SOFTMAX = 0, SIGMOID = 1, SQRT_SOFTPLUS = 2; // as device.Scoring

layout(push_constant) uniform Push {
    View weights, chosen, logits, biases, scales;
    uint tokens, experts, topK;
    uint groups, keptGroups;
    uint scoring, renormalises, hasBiases, hasScales;
    uint given; // the experts are chosen already
    float scale;
} push;

const uint LANES = gl_WorkGroupSize.x, MOST_EXPERTS = 1024;

// Merits are ordinals, so that even with NaNs each slot gets exactly one expert.
shared uint merits[MOST_EXPERTS], groupMerits[MOST_EXPERTS / 2], slots[MOST_EXPERTS];

const uint SIGN = 0x80000000u;

// ordinalOf returns an integer in the order of the floats. Both zeros have the same.
uint ordinalOf(float value) {
    return (floatBitsToUint(value) & SIGN) != 0 ? SIGN - magnitudeBits(value) : SIGN + magnitudeBits(value);
}

float valueOf(uint ordinal) {
    return uintBitsToFloat(ordinal < SIGN ? (SIGN - ordinal) | SIGN : ordinal - SIGN);
}

uint token;
float top, total; // for a softmax: the largest logit, and the sum of the exponentials

float logitOf(uint expert) {
    return logits[at(push.logits, token, expert)];
}

float biasOf(uint expert) {
    return push.hasBiases != 0 ? biases[push.biases.start + expert] : 0.0;
}

float scoreOf(uint expert) {
    float logit = logitOf(expert);
    if (push.scoring == SIGMOID) {
        return logistic(logit);
    }
    return push.scoring == SQRT_SOFTPLUS ? sqrt(softplus(logit)) : exp(logit - top) / total;
}

// dropGroups gives the least merit to the experts outside the groups whose two best are best.
void dropGroups(uint lane) {
    uint size = push.experts / push.groups;
    for (uint group = lane; group < push.groups; group += LANES) {
        uint best = 0, second = 0;
        for (uint expert = group * size; expert < (group + 1) * size; expert++) {
            second = max(second, min(best, merits[expert]));
            best = max(best, merits[expert]);
        }
        groupMerits[group] = ordinalOf(valueOf(best) + valueOf(second));
    }
    barrier();
    for (uint group = lane; group < push.groups; group += LANES) {
        uint own = groupMerits[group], ahead = 0;
        for (uint other = 0; other < push.groups; other++) {
            ahead += uint(groupMerits[other] > own || groupMerits[other] == own && other < group);
        }
        for (uint expert = group * size; expert < (group + 1) * size && ahead >= push.keptGroups; expert++) {
            merits[expert] = 0;
        }
    }
    barrier();
}

// choose fills the slots, each from any lane. Without an adjustment the logits decide, since scores may round to ties.
void choose(uint lane, bool adjusted) {
    for (uint expert = lane; expert < push.experts; expert += LANES) {
        merits[expert] = ordinalOf(adjusted ? scoreOf(expert) + biasOf(expert) : logitOf(expert));
    }
    barrier();
    if (push.groups > push.keptGroups) {
        dropGroups(lane);
    }
    for (uint expert = lane; expert < push.experts; expert += LANES) {
        uint own = merits[expert], ahead = 0;
        for (uint other = 0; other < push.experts && ahead < push.topK; other++) {
            ahead += uint(merits[other] > own || merits[other] == own && other < expert);
        }
        if (ahead < push.topK) {
            slots[ahead] = expert;
        }
    }
    barrier();
}

void main() {
    uint lane = gl_LocalInvocationIndex;
    token = groupIndex();
    if (token >= push.tokens) {
        return;
    }
    uvec2 largest = uvec2(0); // logit, and magnitude
    for (uint expert = lane; expert < push.experts; expert += LANES) {
        float logit = logitOf(expert);
        largest = max(largest, uvec2(ordinalOf(logit), max(magnitudeBits(logit), magnitudeBits(biasOf(expert)))));
    }
    largest = teamMax(uvec4(largest, 0, 0), LANES).xy;
    top = valueOf(largest.x);

    bool adjusted = push.hasBiases != 0 || push.groups > push.keptGroups;
    total = 1;
    if (push.scoring == SOFTMAX && (adjusted || push.renormalises == 0)) {
        float share = 0;
        for (uint expert = lane; expert < push.experts; expert += LANES) {
            share += exp(logitOf(expert) - top);
        }
        total = teamSum(vec4(share), LANES).x;
    }
    if (push.given == 0) {
        choose(lane, adjusted);
    }

    float sum = 0;
    for (uint slot = lane; slot < push.topK; slot += LANES) {
        if (push.given != 0) {
            slots[slot] = chosen[at(push.chosen, token, slot)];
        } else {
            chosen[at(push.chosen, token, slot)] = slots[slot];
        }
        sum += scoreOf(slots[slot]);
    }
    sum = teamSum(vec4(sum), LANES).x + 1e-20;
    for (uint slot = lane; slot < push.topK; slot += LANES) {
        float weight = scoreOf(slots[slot]) / (push.renormalises != 0 ? sum : 1.0) * push.scale;
        if (push.hasScales != 0) {
            weight *= scales[push.scales.start + slots[slot]];
        }
        weights[at(push.weights, token, slot)] = isFinite(uintBitsToFloat(largest.y)) ? weight : spoilt(weight);
    }
}
