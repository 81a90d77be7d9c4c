//go:build (!amd64 && !arm64) || noasm

package tiles

func runTile(t *task, kind Kind) { portableTile(t, kind) }

// HasNibbleTiles reports whether a panel of Nibbles is multiplied at full speed.
func HasNibbleTiles() bool { return false }

func tileTokens(Kind) int { return Tokens }

// HasShortTiles reports whether Shorts are multiplied faster than float32.
func HasShortTiles() bool { return false }

func roundShortsWide([]Short, []float32, shortLimits) bool { return false }

func packCodes(strip []uint32, band *Band, _ Kind, words int) {
	transposeRows(strip, asWords(band.codes), band.codeStride/4, words, 0)
}

// secondCacheBytes is the least share of a second-level cache that a core of such processors has.
func secondCacheBytes() int { return 512 << 10 }

func transposeWide(_, _ []uint32, _, _ int, _ uint32) int { return 0 }

func quantizeWide([]Record, []float32) bool { return false }

// BareLoop returns 0: this build has no assembly to measure.
func BareLoop(_ Kind, _ int) (operations float64) { return 0 }

// Prefetch does nothing on this architecture.
func Prefetch([]byte) {}
