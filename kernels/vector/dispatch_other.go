//go:build (!amd64 && !arm64) || noasm

package vector

// With no assembly, the portable twins take every value.

func addScaledWide(_, _ []float32, _ float32) (done int) { return }

func multiplyScaledWide(_, _, _ []float32, _ float32) (done int) { return }

func rotateWide(_, _, _, _ []float32) (done int) { return }

func largestWide(_ []float32) (done int, best float32) { return }

func sumSquaresWide(_ []float32) (done int, sum float64) { return }

func productsWide(_, _ []float32) (done int, xy, xx, yy float64) { return }

func exponentiateWide(_ []float32, _, _ float32) (done int, sum float32) { return }

func gateSiLUWide(_, _ []float32) (done int) { return }

func divergenceWide(_, _ []float32, _, _ float64) (done int, xSum, ySum, weighted float64) { return }

func multiplyAddWide(_, _, _ []float32) (done int) { return }

func sigmoidWide(_ []float32, _ float32) (done int) { return }

func softClipWide(_ []float32, _ float32) (done int) { return }

func clampWide(_ []float32, _, _ float32) (done int) { return }

func deltaStepWide(_, _, _, _, _ []float32, _ *DeltaLanes) bool { return false }
