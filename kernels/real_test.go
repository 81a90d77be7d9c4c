//go:build real

package kernels

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

// The generator encodes NEON instructions itself. LLVM must make the same words from their comments.
func TestRealWordsMatchTheirComments(t *testing.T) {
	assembler := exec.Command(testenv.Program(t, "llvm-mc"),
		"-triple=aarch64", "-mattr=+dotprod,+i8mm", "-show-encoding")
	var words, instructions []string
	for _, body := range routines(t, "arm64") {
		for _, match := range regexp.MustCompile(`WORD \$(\S+)(?: // )?(.*)`).FindAllStringSubmatch(body, -1) {
			words, instructions = append(words, match[1]), append(instructions, match[2])
		}
	}
	assembler.Stdin = strings.NewReader(strings.Join(instructions, "\n") + "\n")
	listing, err := assembler.CombinedOutput()
	encodings := regexp.MustCompile(`encoding: \[0x(..),0x(..),0x(..),0x(..)\]`).FindAllSubmatch(listing, -1)
	if err != nil || len(words) == 0 || len(encodings) != len(words) {
		t.Fatalf("%d instructions gave %d encodings: %v\n%.500s", len(words), len(encodings), err, listing)
	}
	for index, bytes := range encodings {
		if want := fmt.Sprintf("0x%s%s%s%s", bytes[4], bytes[3], bytes[2], bytes[1]); words[index] != want {
			t.Errorf("%s is written as %s, want %s", instructions[index], words[index], want)
		}
	}
}
