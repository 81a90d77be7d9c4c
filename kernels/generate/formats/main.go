// Command formats writes the amd64 assembly of kernels/formats, whose portable functions
// document the block layouts. Run it from the generator's module: go run ./formats
//
// Everything here must assemble to VEX encodings, so that it runs without AVX-512: no more than 16
// vectors may be live at once, and nothing is broadcast from a general register.
package main

import (
	"flag"
	"log"
	"os"

	"github.com/mmcloughlin/avo/build"

	"github.com/moeval/moeval/kernels/generate/internal/simd"
)

const output = "../formats/generated_amd64"

func main() {
	if len(os.Args) == 1 {
		arguments := []string{"-out", output + ".s", "-stubs", output + ".go", "-pkg", "formats"}
		if err := flag.CommandLine.Parse(arguments); err != nil {
			log.Fatal(err)
		}
	}
	simd.Begin()
	expand()
	floatDecoders()
	smallBlockUnpackers()
	kUnpackers()
	unpackIQ4XS()
	unpackIQ3S()
	encoders()
	safetensorsDecoders()
	iqKUnpackers()
	iqKSUnpackers()
	unpackIQ2KL()
	trellisUnpackers()
	interleavedUnpackers()
	measurers()
	build.Generate()
}
