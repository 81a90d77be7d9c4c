// What every shader shares with dispatch.go.

// View says where a tensor lies in its binding, in 32-bit words. The push constants start with one for each binding.
struct View {
    uint start;
    uint stride; // from one row to the next
};

uint at(View view, uint row, uint column) {
    return view.start + row * view.stride + column;
}

// groupIndex numbers the workgroups that `linear` lays out. The last few may lie beyond the count, and must do nothing.
uint groupIndex() {
    return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
}

// isFinite looks at the bits, since a driver may assume that no float is a NaN or an infinity.
bool isFinite(float value) {
    return (floatBitsToUint(value) & 0x7f800000u) != 0x7f800000u;
}
