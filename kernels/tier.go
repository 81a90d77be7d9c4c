// Package kernels decides which instruction set the kernels use. Its subpackages take slices and return slices: matrix
// tiles, weight decoders and vector maths, each in assembly with a portable twin. The module in the folder generate
// writes the assembly.
package kernels

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/cpu"
)

// Tier is a set of kernels. On amd64 each tier needs the instructions of those before it, apart from AVXVNNI's.
type Tier int

// The tiers, by the names that MOEVAL_KERNELS takes.
const (
	Portable Tier = iota // plain Go
	AVX2                 // with FMA and F16C
	AVXVNNI              // AVX2 and the 256-bit dot products of Intel's processors without AVX-512
	AVX512               // F, BW, DQ and VL
	VNNI                 // AVX512 and its dot products
	NEON                 // every arm64 processor; its integer tiles also need HasSDOT
	I8MM                 // NEON, SDOT and the product of small 8-bit matrices
)

// Variable names the environment variable that caps the tier.
const Variable = "MOEVAL_KERNELS"

var names = []string{"portable", "avx2", "avxvnni", "avx512", "vnni", "neon", "i8mm"}

func (t Tier) String() string { return names[t] }

// Has512Bits reports whether a tier uses AVX-512.
func (t Tier) Has512Bits() bool { return t == AVX512 || t == VNNI }

// IsArm reports whether a tier is one of arm64's.
func (t Tier) IsArm() bool { return t >= NEON }

var active, errCap = choose(os.Getenv(Variable), Available())

// Active is the tier that kernels run on.
func Active() Tier { return active }

// Check reports a MOEVAL_KERNELS value that names no tier.
func Check() error { return errCap }

// Use switches tier and returns the previous one. It is for tests and benchmarks: no kernel may be
// running, and data packed under one tier must not be used under another.
func Use(tier Tier) (previous Tier) {
	previous, active = active, tier
	return previous
}

// Available lists the tiers that this machine runs, slowest first.
func Available() []Tier {
	tiers := []Tier{Portable}
	if runtime.GOARCH == "arm64" && assembly {
		if HasSDOT() && cpu.ARM64.HasI8MM {
			return append(tiers, NEON, I8MM)
		}
		return append(tiers, NEON)
	}
	if runtime.GOARCH != "amd64" || !assembly {
		return tiers
	}
	// Every processor with AVX2 and FMA has F16C, which has no flag here.
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return tiers
	}
	tiers = append(tiers, AVX2)
	if cpu.X86.HasAVXVNNI {
		tiers = append(tiers, AVXVNNI)
	}
	if !cpu.X86.HasAVX512F || !cpu.X86.HasAVX512BW || !cpu.X86.HasAVX512DQ || !cpu.X86.HasAVX512VL {
		return tiers
	}
	tiers = append(tiers, AVX512)
	if cpu.X86.HasAVX512VNNI {
		tiers = append(tiers, VNNI)
	}
	return tiers
}

// HasSDOT reports whether this is an arm64 processor with the 8-bit dot product. Every Mac has it,
// though older versions of macOS do not say so.
func HasSDOT() bool {
	return runtime.GOARCH == "arm64" && (cpu.ARM64.HasASIMDDP || runtime.GOOS == "darwin")
}

// choose returns the best available tier that does not exceed the cap. A cap that belongs to another
// architecture leaves only Portable.
func choose(limit string, available []Tier) (Tier, error) {
	best := available[len(available)-1]
	if limit == "" {
		return best, nil
	}
	index := slices.Index(names, strings.ToLower(limit))
	if index < 0 {
		return best, fmt.Errorf("%s=%s names no instruction set: use one of %s",
			Variable, limit, strings.Join(names, ", "))
	}
	for _, tier := range slices.Backward(available) {
		if tier <= Tier(index) && tier.IsArm() == Tier(index).IsArm() {
			return tier, nil
		}
	}
	return Portable, nil
}
