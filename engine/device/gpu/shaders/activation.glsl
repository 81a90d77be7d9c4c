// The activations of gated networks, as device.ActivationKind numbers and defines them. It needs common.glsl.

const uint SWIGLU = 0, SIGMOID_GATE = 1, SITU = 2, CLAMPED_SWIGLU = 3, BOUNDED_SWIGLU = 4, BOUNDED_AFTER_SILU = 5,
    GEGLU = 6, SQUARED_RELU = 7;

// logistic is the sigmoid of a finite value. No step of it overflows.
float logistic(float z) {
    float small = exp(-abs(z));
    return (z < 0 ? small : 1.0) / (1 + small);
}

// preciseTanh is tanh of a finite value. The built-in one may overflow, and may lose its digits near 0.
float preciseTanh(float z) {
    if (abs(z) < 0.25) {
        float square = z * z; // of Taylor's series, whose next term is under 1e-8
        return z * (1 + square * (-1.0 / 3 + square * (2.0 / 15 + square * (-17.0 / 315 + square * (62.0 / 2835)))));
    }
    float small = exp(-2 * abs(z));
    return sign(z) * (1 - small) / (1 + small);
}

// geluGate is (1 + tanh(√(2/π) × (x + 0.044715 x³))) / 2. It is 0 or 1 long before the bound.
float geluGate(float x) {
    x = clamp(x, -100.0, 100.0);
    return logistic(1.5957691216 * (x + 0.044715 * x * x * x));
}

// activate combines a gate with a value. The parameters are the GateBound, the ValueBound and the Sharpness.
// Unless both are finite the result is a NaN, since a function that levels off would hide a damaged weight.
float activate(uint kind, float gate, float value, vec3 parameters) {
    if (!isFinite(value) || kind != SQUARED_RELU && !isFinite(gate)) {
        // It depends on the value, so that a driver that assumes finite floats has no constant to drop.
        return uintBitsToFloat(floatBitsToUint(value) | 0x7fc00000u);
    }
    float gateBound = parameters.x, valueBound = parameters.y, sharpness = parameters.z;
    float boundedGate = min(gate, gateBound), boundedValue = min(max(value, -valueBound), valueBound);
    switch (kind) {
    case SIGMOID_GATE:
        return logistic(gate) * value;
    case SITU:
        value = valueBound == 0 ? value : valueBound * preciseTanh(value / valueBound);
        return gateBound * preciseTanh(gate / gateBound) * logistic(gate) * value;
    case CLAMPED_SWIGLU:
        return boundedGate * logistic(sharpness * boundedGate) * (boundedValue + 1);
    case BOUNDED_SWIGLU:
        return boundedGate * logistic(boundedGate) * boundedValue;
    case BOUNDED_AFTER_SILU:
        return min(gate * logistic(gate), gateBound) * boundedValue;
    case GEGLU:
        return gate * geluGate(gate) * value;
    case SQUARED_RELU:
        return max(value, 0.0) * max(value, 0.0);
    }
    return gate * logistic(gate) * value;
}
