package formats

import "github.com/moeval/moeval/internal/kernels/cpu"

// useAVX2 is true on the wider tiers too: these kernels are bound by memory, and have no wider twins.
func useAVX2() bool {
	tier := cpu.Active()
	return tier == cpu.AVX2 || tier == cpu.AVX512 || tier == cpu.VNNI
}
