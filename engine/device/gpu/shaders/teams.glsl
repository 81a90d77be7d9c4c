// Sums and maxima over teams: runs of a workgroup's invocations, whose number of lanes is a power of two. The order is
// fixed. The whole workgroup must call these together. Include this after the workgroup's size is declared.

shared uvec4 teamWords[gl_WorkGroupSize.x];

uvec4 teamFold(uvec4 own, uint lanes, bool adds) {
    uint self = gl_LocalInvocationIndex, lane = self % lanes;
    barrier(); // the last result has been read
    teamWords[self] = own;
    barrier();
    for (uint reach = lanes / 2; reach > 0; reach /= 2) {
        if (lane < reach) {
            uvec4 other = teamWords[self + reach];
            own = adds ? floatBitsToUint(uintBitsToFloat(own) + uintBitsToFloat(other)) : max(own, other);
            teamWords[self] = own;
        }
        barrier();
    }
    return teamWords[self - lane];
}

uvec4 teamMax(uvec4 own, uint lanes) {
    return teamFold(own, lanes, false);
}

vec4 teamSum(vec4 own, uint lanes) {
    return uintBitsToFloat(teamFold(floatBitsToUint(own), lanes, true));
}
