#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "activation.glsl"
#include "faults.glsl"

// Replaces each of [rows, width] values by a function of itself, and perhaps of an operand.

layout(local_size_x = 128) in;

layout(binding = 0) buffer Values { float values[]; };
layout(binding = 1) readonly buffer Operands { float operands[]; };

const uint MAP = 0, MULTIPLY = 1, ACTIVATE = 2;
const uint IDENTITY = 0, SIGMOID = 1, SILU = 2, GELU = 3, TANH = 4; // as device.Function

layout(push_constant) uniform Push {
    View values, operands;
    uint rows, width;
    uint run; // of values that share an operand
    uint action;
    uint kind; // of function or activation
    float factor, gateBound, valueBound, sharpness;
} push;

float map(float z) {
    if (push.kind == IDENTITY) {
        return z;
    } else if (!isFinite(z)) {
        return spoilt(z);
    }
    switch (push.kind) {
    case SIGMOID:
        return logistic(z);
    case SILU:
        return z * logistic(z);
    case GELU:
        return z * geluGate(z);
    }
    return preciseTanh(z);
}

void main() {
    uint invocations = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    for (uint index = gl_GlobalInvocationID.x; index < push.rows * push.width; index += invocations) {
        uint row = index / push.width, column = index % push.width, place = at(push.values, row, column);
        float value = values[place];
        if (push.action == MAP) {
            values[place] = map(push.factor * value);
            continue;
        }
        float operand = operands[at(push.operands, row, column / push.run)];
        if (push.action == MULTIPLY) {
            values[place] = value * operand;
        } else {
            values[place] = activate(push.kind, value, operand, vec3(push.gateBound, push.valueBound, push.sharpness));
        }
    }
}
