//go:build real

package modeltest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

// sameFiles checks that an unpacked pair is its original and no more, once the files that it came from are gone.
func sameFiles(t *testing.T, pair, original string) {
	t.Helper()
	m := New(t)
	m.check(os.Remove(filepath.Join(pair, "noise.json")))
	m.check(os.Remove(filepath.Join(pair, "models.zip.zst")))
	got, err := hashFiles(os.DirFS(pair))
	m.check(err)
	want, err := hashFiles(os.DirFS(original))
	m.check(err)
	if got != want {
		t.Errorf("%s differs from %s", pair, original)
	}
}

func TestRealOraclesUnpackToTheirOriginals(t *testing.T) {
	originals, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "oracle"), "*", "expected.json"))
	if len(originals) < 18 {
		t.Fatalf("found only %v", originals)
	}
	folder, err := unpackCached("../testdata/oracle", t.TempDir())
	New(t).check(err)
	for _, path := range originals {
		original := filepath.Dir(path)
		sameFiles(t, filepath.Join(folder, filepath.Base(original)), original)
	}
}

func TestRealPythonPacksAndUnpacks(t *testing.T) {
	python, tool := testenv.Python(t, "numpy", "zstandard"), filepath.Join(testenv.Root(t), "tools", "oracles.py")
	original, packed, whole := testenv.Shared(t, "oracle/later/step3p5"), t.TempDir(), t.TempDir()
	for _, arguments := range [][]string{{tool, "pack", original, "--out", packed}, {tool, "unpack", whole}} {
		if output, err := exec.Command(python, arguments...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	sameFiles(t, filepath.Join(whole, "mixtral"), testenv.Shared(t, "oracle/mixtral"))

	m, pair := New(t), filepath.Join(packed, "step3p5")
	if size := len(m.read(filepath.Join(pair, "models.zip.zst"))); size > 50_000 {
		t.Errorf("the archive has %d bytes, so it holds weights", size)
	}
	m.check(unpack(pair))
	sameFiles(t, pair, original)
}
