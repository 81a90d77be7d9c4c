// What every shader shares with dispatch.go.

#extension GL_EXT_spirv_intrinsics : require

// SignedZeroInfNanPreserve for 32 bits. Without it a driver may compile as if no float were a NaN or an infinity, so
// that a damaged weight gives a plausible number. The numbers are those of the capability and the mode in SPIR-V.
spirv_execution_mode(capabilities = [4466], 4461, 32);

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

// isFinite looks at the bits, which also serves drivers that ignore that mode, as old MoltenVK does.
bool isFinite(float value) {
    return (floatBitsToUint(value) & 0x7f800000u) != 0x7f800000u;
}
