// Command arm64 writes the NEON assembly of the packages under kernels. Run it from the root
// of this module: go run ./arm64
//
// Loads, stores and scalar instructions are written in Go's syntax, with the destination last. Go's
// assembler lacks most vector arithmetic, so all of that is encoded here and written as a WORD, with the
// instruction beside it in Arm's syntax, with the destination first.
package main

import (
	"log"
	"path/filepath"
)

func main() {
	for name, routines := range map[string]func(){"tiles": tiles, "vector": vectorMaths, "formats": formats} {
		out = &output{}
		routines()
		if err := out.save(filepath.Join("..", name)); err != nil {
			log.Fatal(err)
		}
	}
}
