//go:build (!amd64 && !arm64) || noasm

package tiles

func runTile(t *task, kind Kind) { portableTile(t, kind) }

// HasNibbleTiles reports whether a panel of Nibbles is multiplied at full speed.
func HasNibbleTiles() bool { return false }

func transposeWide(_, _ []uint32, _, _ int, _ uint32) int { return 0 }

func quantizeWide([]Record, []float32) bool { return false }

// BareLoop returns 0: this build has no assembly to measure.
func BareLoop(_ bool, _ int) (operations float64) { return 0 }

// Prefetch does nothing on this architecture.
func Prefetch([]byte) {}
