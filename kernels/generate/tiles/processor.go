package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

// processor writes the small routines that Go has no words for.
func processor() {
	simd.Function("cpuid", "func(leaf, part uint32) (eax, ecx uint32)", "returns two of the answers of CPUID.")
	build.Load(build.Param("leaf"), reg.EAX)
	build.Load(build.Param("part"), reg.ECX)
	build.CPUID()
	build.Store(reg.EAX, build.ReturnIndex(0))
	build.Store(reg.ECX, build.ReturnIndex(1))
	build.RET()

	simd.Function("unescaped", "func(task *byte) *byte",
		"returns its argument, which the compiler then lets stay on the stack when it is passed to a function value.")
	build.Store(simd.Argument("task"), build.ReturnIndex(0))
	build.RET()
}
