//go:build !amd64 || noasm

package formats

func unpackNibblesWide([]byte, []byte, *[16]int8) int      { return 0 }
func decodeE4M3Wide([]float32, []byte, []float32, int) int { return 0 }
func decodeE8M0Wide([]float32, []byte, float32) int        { return 0 }
func scaleRunsWide([]float32, []float32, int) bool         { return false }
