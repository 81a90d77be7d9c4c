//go:build !arm64 || noasm

package vector

// This build has no assembly for arm64, so no tier that would call these is available.

func addScaledNEON(_, _ *float32, _ int, _ float32)                       { panic(absent) }
func multiplyScaledNEON(_, _, _ *float32, _ int, _ float32)               { panic(absent) }
func multiplyAddNEON(_, _, _ *float32, _ int)                             { panic(absent) }
func clampNEON(_ *float32, _ int, _, _ float32)                           { panic(absent) }
func rotateNEON(_, _, _, _ *float32, _ int)                               { panic(absent) }
func largestNEON(*float32, int) float32                                   { panic(absent) }
func sumSquaresNEON(*float32, int) float64                                { panic(absent) }
func productsNEON(_, _ *float32, _ int) (_, _, _ float64)                 { panic(absent) }
func exponentiateNEON(_ *float32, _ int, _, _ float32) float32            { panic(absent) }
func gateSiLUNEON(_, _ *float32, _ int)                                   { panic(absent) }
func sigmoidNEON(*float32, int, float32)                                  { panic(absent) }
func softClipNEON(*float32, int, float32)                                 { panic(absent) }
func divergenceNEON(_, _ *float32, _ int, _, _ float64) (_, _, _ float64) { panic(absent) }
func deltaStepNEON(_, _, _, _, _ *float32, _ int, _ *float32)             { panic(absent) }
