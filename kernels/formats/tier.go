package formats

import "github.com/moeval/moeval/kernels"

// useAssembly is true on NEON and on AVX2, and on the tiers above AVX2 too, for which this package has
// no kernels of its own.
func useAssembly() bool { return kernels.Active() != kernels.Portable }
