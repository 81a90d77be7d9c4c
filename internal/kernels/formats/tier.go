package formats

import "github.com/moeval/moeval/internal/kernels/cpu"

// useAVX2 is true on the wider tiers too, for which this package has no kernels of its own.
func useAVX2() bool {
	tier := cpu.Active()
	return tier == cpu.AVX2 || tier == cpu.AVX512 || tier == cpu.VNNI
}
