package kernels

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// routines returns the text of every kernel package's assembly routines for an architecture, by name.
func routines(t *testing.T, architecture string) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join("*", "*_"+architecture+".s"))
	found := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, routine := range strings.Split(string(text), "\nTEXT ·")[1:] {
			name, body, _ := strings.Cut(routine, "(SB)")
			found[filepath.Base(filepath.Dir(path))+"."+name] = body
		}
	}
	return found
}

// forbid fails if an instruction of a chosen routine matches a pattern, or if no routine is chosen.
func forbid(t *testing.T, architecture, pattern string, chosen func(name string) bool) {
	t.Helper()
	forbidden, checked := regexp.MustCompile(`(?m)^\t.*(`+pattern+`).*`), 0
	for name, body := range routines(t, architecture) {
		if !chosen(name) {
			continue
		}
		checked++
		if line := forbidden.FindString(body); line != "" {
			t.Errorf("%s has %s", name, strings.TrimSpace(line))
		}
	}
	if checked == 0 {
		t.Error("no routine was checked")
	}
}

// A processor with AVX-512 runs these forms without complaint, so they are looked for in the text: its
// registers, embedded broadcasts, broadcasts from general registers, and some instructions of its own.
func TestAVX2RoutinesAvoidAVX512(t *testing.T) {
	const forms = `\b([XY](1[6-9]|[23]\d)|Z\d+|K[0-7])\b|\.BCST|VPBROADCAST[BWDQ]\s+([A-D]X|[SD]I|BP|R\d+),` +
		`|\bV(PDP|PTERNLOG|PERM[BWIT]2?[BWDQ]?\b|MOVDQ[AU]\d|P(AND|ANDN|OR|XOR)[DQ]\b|` +
		`SCALEF|RNDSCALE|\w+[FI](32|64)X\d)`
	forbid(t, "amd64", forms, func(name string) bool {
		return strings.HasSuffix(name, "AVX2") || strings.HasSuffix(name, "AVXVNNI")
	})
}

// Linux leaves R18 free, so only a Mac or Windows would show its use.
func TestNEONRoutinesAvoidR18(t *testing.T) {
	forbid(t, "arm64", `\bR18`, func(string) bool { return true })
}

func TestOnlyMatrixRoutinesNeedI8MM(t *testing.T) {
	forbid(t, "arm64", `\bsmmla\b`, func(name string) bool { return !strings.HasPrefix(name, "tiles.matrix") })
}

func TestOnlyIntegerRoutinesNeedSDOT(t *testing.T) {
	forbid(t, "arm64", `\bsdot\b`, func(name string) bool { return !strings.HasPrefix(name, "tiles.integer") })
}
