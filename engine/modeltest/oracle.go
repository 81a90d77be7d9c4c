package modeltest

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/moeval/moeval/internal/testenv"
)

// buildCache is the one lasting folder that Go needs to write to, whereas the checkout may be read-only.
// It is found at the start, before a test changes the environment.
var buildCache = func() string {
	user, _ := os.UserCacheDir() // without it Go runs only if GOCACHE is set
	return cmp.Or(os.Getenv("GOCACHE"), filepath.Join(user, "go-build"))
}()

var oracles struct {
	once   sync.Once
	folder string
	err    error
}

// Oracles returns the folder of the oracle pairs, which engine/testdata/oracle holds in packed form.
// All tests share it, so none may write there.
func Oracles(t testing.TB) string {
	t.Helper()
	root := testenv.Root(t)
	oracles.once.Do(func() {
		packed := filepath.Join(root, "engine", "testdata", "oracle")
		oracles.folder, oracles.err = unpackCached(packed, filepath.Join(buildCache, "moeval-oracles"))
	})
	if oracles.err != nil {
		t.Fatalf("modeltest: %v", oracles.err)
	}
	return oracles.folder
}

// Oracle returns the path of a part of an oracle pair: "ref", "coder", "ref.gguf", "data.jsonl" or
// "expected.json".
func Oracle(t testing.TB, architecture, part string) string {
	t.Helper()
	return filepath.Join(Oracles(t), architecture, part)
}

// unpackCached returns the folder of the cache that is named for the packed files' hash, and fills it if it is new.
// It appears whole, by a rename, so several processes may race for it.
func unpackCached(packed, cache string) (string, error) {
	hash, err := hashFiles(os.DirFS(packed))
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, hash)
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	}
	partial := folder + "." + rand.Text()
	defer func() { _ = os.RemoveAll(partial) }() // a leftover only takes room
	if err := os.CopyFS(partial, os.DirFS(packed)); err != nil {
		return "", err
	}
	recipes, _ := fs.Glob(os.DirFS(partial), "*/noise.json") // the pattern is well formed
	for _, recipe := range recipes {
		if err := unpack(filepath.Join(partial, filepath.Dir(recipe))); err != nil {
			return "", fmt.Errorf("unpacking the oracle %s: %w", filepath.Dir(recipe), err)
		}
	}
	if err := os.Rename(partial, folder); err != nil {
		if _, absent := os.Stat(folder); absent != nil {
			return "", err
		}
	}
	return folder, nil
}

func hashFiles(files fs.FS) (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, path)
		fmt.Fprintln(hash, path, len(data))
		hash.Write(data)
		return err
	})
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}

// unpack extracts a pair's archive beside it. tools/oracles.py compressed it with the noise as its dictionary,
// so one wrong weight fails zstd's checksum.
func unpack(pair string) error {
	text, err := os.ReadFile(filepath.Join(pair, "noise.json"))
	if err != nil {
		return err
	}
	var recipe noise
	if err := json.Unmarshal(text, &recipe); err != nil {
		return err
	}
	compressed, err := os.ReadFile(filepath.Join(pair, "models.zip.zst"))
	if err != nil {
		return err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderDictRaw(0, recipe.weights()))
	if err != nil {
		return err
	}
	defer decoder.Close()
	archive, err := decoder.DecodeAll(compressed, nil)
	if err != nil {
		return err
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	return os.CopyFS(pair, files)
}
