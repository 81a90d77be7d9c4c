// For results that must not look plausible. It needs common.glsl.

// spoilt makes a NaN of a value. A constant NaN might be dropped by a driver that assumes finite floats.
float spoilt(float value) {
    return uintBitsToFloat(floatBitsToUint(value) | 0x7fc00000u);
}

// magnitudeBits are in the order of the magnitudes, with the infinities and then the NaNs above all the rest.
uint magnitudeBits(float value) {
    return floatBitsToUint(value) & 0x7fffffffu;
}

// scaleFor returns the power of two that brings a magnitude near 1, so that its square neither overflows nor vanishes.
float scaleFor(uint magnitude) {
    return uintBitsToFloat((254u - clamp(magnitude >> 23, 1u, 253u)) << 23);
}
