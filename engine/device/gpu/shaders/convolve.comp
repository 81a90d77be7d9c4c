#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "activation.glsl"
#include "faults.glsl"

// A causal, depthwise convolution of [rows, width] values.

layout(local_size_x = 128) in;

layout(binding = 0) writeonly buffer Targets { float targets[]; };
layout(binding = 1) readonly buffer Sources { float sources[]; };
layout(binding = 2) readonly buffer Earlier { float earlier[]; }; // the rows within reach before each continued segment
layout(binding = 3) readonly buffer Taps { float taps[]; };       // [channels, taps]
layout(binding = 4) readonly buffer Biases { float biases[]; };
// For each token: its offset in its segment, and how many continued segments come before that, or FRESH.
layout(binding = 5) readonly buffer Places { uint places[]; };

const uint FRESH = 0xffffffffu;

layout(push_constant) uniform Push {
    View target, source, earlier, taps, biases, places;
    uint firstRow, rows, width;
    uint tapCount, dilation;
    uint hasBiases, bare;
} push;

void main() {
    uint invocations = gl_NumWorkGroups.x * gl_WorkGroupSize.x, reach = (push.tapCount - 1) * push.dilation;
    for (uint index = gl_GlobalInvocationID.x; index < push.rows * push.width; index += invocations) {
        uint row = push.firstRow + index / push.width, channel = index % push.width;
        uint offset = places[at(push.places, row, 0)], continued = places[at(push.places, row, 1)];
        float sum = push.hasBiases != 0 ? biases[push.biases.start + channel] : 0.0;
        for (uint tap = 0; tap < push.tapCount; tap++) {
            uint back = reach - tap * push.dilation;
            float weight = taps[push.taps.start + channel * push.tapCount + tap];
            if (back <= offset) {
                sum += weight * sources[at(push.source, row - back, channel)];
            } else if (continued != FRESH) {
                sum += weight * earlier[at(push.earlier, (continued + 1) * reach + offset - back, channel)];
            }
        }
        if (push.bare == 0) {
            sum = isFinite(sum) ? sum * logistic(sum) : spoilt(sum);
        }
        targets[at(push.target, row, channel)] = sum;
    }
}
