//go:build amd64 && !noasm

package tiles

// Nothing in this file changes a result.

// addsBesideMultiplying says that vector additions have pipes of their own, as on AMD's cores, which makes
// Winograd's inner product the faster.
var addsBesideMultiplying = madeByAMD()

func madeByAMD() bool {
	_, nameEnding := cpuid(0, 0)
	return nameEnding == 'c'|'A'<<8|'M'<<16|'D'<<24
}

// secondCacheBytes is a thread's share of its core's second-level cache, or a common size if a hypervisor hides it.
func secondCacheBytes() int {
	_, size := cpuid(0x8000_0006, 0)
	bytes := int(size>>16) << 10
	if bytes == 0 {
		return 512 << 10
	}
	cachesLeaf := uint32(4)
	if madeByAMD() {
		cachesLeaf = 0x8000_001d
	}
	// The count of other threads is an upper bound, and far too high on some of Intel's cores.
	const secondLevel = 2 // after the two first-level caches
	if description, _ := cpuid(cachesLeaf, secondLevel); description>>14&0xfff > 0 {
		return bytes / 2
	}
	return bytes
}
