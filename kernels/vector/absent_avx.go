//go:build !amd64 || noasm

package vector

// This build has no assembly for amd64, so no tier that would call these is available.

func addScaledAVX2(_, _ *float32, _ int, _ float32)                       { panic(absent) }
func multiplyScaledAVX2(_, _, _ *float32, _ int, _ float32)               { panic(absent) }
func multiplyAddAVX2(_, _, _ *float32, _ int)                             { panic(absent) }
func clampAVX2(_ *float32, _ int, _, _ float32)                           { panic(absent) }
func rotateAVX2(_, _, _, _ *float32, _ int)                               { panic(absent) }
func largestAVX2(*float32, int) float32                                   { panic(absent) }
func sumSquaresAVX2(*float32, int) float64                                { panic(absent) }
func productsAVX2(_, _ *float32, _ int) (_, _, _ float64)                 { panic(absent) }
func exponentiateAVX2(_ *float32, _ int, _, _ float32) float32            { panic(absent) }
func gateSiLUAVX2(_, _ *float32, _ int)                                   { panic(absent) }
func sigmoidAVX2(*float32, int, float32)                                  { panic(absent) }
func softClipAVX2(*float32, int, float32)                                 { panic(absent) }
func divergenceAVX2(_, _ *float32, _ int, _, _ float64) (_, _, _ float64) { panic(absent) }
func deltaStepAVX2(_, _, _, _, _ *float32, _ int, _ *float32)             { panic(absent) }

func addScaledAVX512(_, _ *float32, _ int, _ float32)                       { panic(absent) }
func multiplyScaledAVX512(_, _, _ *float32, _ int, _ float32)               { panic(absent) }
func multiplyAddAVX512(_, _, _ *float32, _ int)                             { panic(absent) }
func clampAVX512(_ *float32, _ int, _, _ float32)                           { panic(absent) }
func rotateAVX512(_, _, _, _ *float32, _ int)                               { panic(absent) }
func largestAVX512(*float32, int) float32                                   { panic(absent) }
func sumSquaresAVX512(*float32, int) float64                                { panic(absent) }
func productsAVX512(_, _ *float32, _ int) (_, _, _ float64)                 { panic(absent) }
func exponentiateAVX512(_ *float32, _ int, _, _ float32) float32            { panic(absent) }
func gateSiLUAVX512(_, _ *float32, _ int)                                   { panic(absent) }
func sigmoidAVX512(*float32, int, float32)                                  { panic(absent) }
func softClipAVX512(*float32, int, float32)                                 { panic(absent) }
func divergenceAVX512(_, _ *float32, _ int, _, _ float64) (_, _, _ float64) { panic(absent) }
func deltaStepAVX512(_, _, _, _, _ *float32, _ int, _ *float32)             { panic(absent) }

func largestMagnitudeAVX2(*float32, int) float32                 { panic(absent) }
func largestMagnitudeAVX512(*float32, int) float32               { panic(absent) }
func roundToGridAVX2(_ *float32, _ int, _, _, _, _, _ float32)   { panic(absent) }
func roundToGridAVX512(_ *float32, _ int, _, _, _, _, _ float32) { panic(absent) }
