package modeltest

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// packedCopy returns a folder that holds one packed pair, qwen2.
func packedCopy(t *testing.T) string {
	folder := t.TempDir()
	New(t).check(os.CopyFS(filepath.Join(folder, "qwen2"), os.DirFS("../testdata/oracle/qwen2")))
	return folder
}

func TestUniformIsMT19937(t *testing.T) {
	const word = 4123659995 // the C++ standard requires it as the 10,000th of std::mt19937, whose seed is 5489
	if got := uniform(5489, 10000)[9999] * (1 << 24); got != word&0xffffff {
		t.Errorf("got %v", got)
	}
}

// Oracles may find the cache filled by another architecture's test, so this draws the weights here.
func TestEveryPairUnpacks(t *testing.T) {
	_, err := unpackCached("../testdata/oracle", t.TempDir())
	New(t).check(err)
}

func TestPairsAreSmall(t *testing.T) {
	m := New(t)
	archives, _ := filepath.Glob("../testdata/oracle/*/models.zip.zst")
	if len(archives) < 54 {
		t.Fatalf("found only %v", archives)
	}
	for _, path := range archives {
		limit := 150_000
		if strings.Contains(path, "kimi_k3") { // the Strata-Coder experts were fitted, not drawn
			limit = 750_000
		}
		if size := len(m.read(path)); size > limit {
			t.Errorf("%s has %d bytes, so it holds weights that noise.json should describe", path, size)
		}
	}
}

func TestOtherNoiseIsRefused(t *testing.T) {
	packed, cache, m := packedCopy(t), t.TempDir(), New(t)
	_, err := unpackCached(packed, cache)
	m.check(err)

	recipe := m.read(filepath.Join(packed, "qwen2", "noise.json"))
	m.write(packed, "qwen2/noise.json", bytes.Replace(recipe, []byte(`"seed":0`), []byte(`"seed":1`), 1))
	if folder, err := unpackCached(packed, cache); err == nil {
		t.Errorf("got %s", folder)
	}
	if left, _ := os.ReadDir(cache); len(left) != 1 {
		t.Errorf("the cache holds %v", left)
	}
}

func TestUnpackersMayRace(t *testing.T) {
	packed, cache := packedCopy(t), t.TempDir()
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			folder, err := unpackCached(packed, cache)
			if err == nil {
				_, err = os.Stat(filepath.Join(folder, "qwen2", "ref", "tokenizer_config.json"))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if left, _ := os.ReadDir(cache); len(left) != 1 {
		t.Errorf("the cache holds %v", left)
	}
}
