package hub

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/moeval/moeval/internal/testenv"
)

var testName = Name{Repository: "org/name"}

// quickClient is New without the waits between attempts.
func quickClient(progress Progress) *Client {
	client := New(progress)
	client.backOff = time.Microsecond
	return client
}

func noise(size int, seed byte) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// named gives files that each hold their own name.
func named(names ...string) map[string][]byte {
	files := map[string][]byte{}
	for _, name := range names {
		files[name] = []byte(name)
	}
	return files
}

func shardedModel() map[string][]byte {
	files := named("config.json", "tokenizer.json", "chat_template.jinja", "model-00001-of-00002.safetensors",
		"model-00002-of-00002.safetensors", "README.md", "merges.txt", "pytorch_model.bin", "onnx/model.onnx",
		"original/model.safetensors", "consolidated.safetensors", "model-00001-of-00009.safetensors", "model-Q4_0.gguf")
	files[indexFile] = []byte(`{"weight_map": {"a": "model-00001-of-00002.safetensors", ` +
		`"b": "model-00002-of-00002.safetensors"}}`)
	return files
}

var shardedSelection = []string{"chat_template.jinja", "config.json", "model-00001-of-00002.safetensors",
	"model-00002-of-00002.safetensors", indexFile, "tokenizer.json"}

func mustModel(t *testing.T, client *Client, name Name) Local {
	t.Helper()
	local, err := client.Model(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return local
}

func wantContent(t *testing.T, path string, want []byte) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s: got %d other bytes, error %v; want %d bytes", path, len(got), err, len(want))
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Count(err.Error(), "\n") > 1 {
			t.Errorf("error is %v; want one or two lines with %q", err, part)
		}
	}
}

func TestParseName(t *testing.T) {
	for text, want := range map[string]Name{
		"org/name":                       {"org/name", "", ""},
		"Org-1/a.b_c@refs/pr/3":          {"Org-1/a.b_c", "refs/pr/3", ""},
		"org/name:Q4_K_M":                {"org/name", "", "Q4_K_M"},
		"org/name@v1.0:sub/model-1.gguf": {"org/name", "v1.0", "sub/model-1.gguf"},
		"org/name.gguf@main":             {"org/name.gguf", "main", ""},
	} {
		if got, ok := ParseName(text); !ok || got != want || got.String() != text {
			t.Errorf("%q gives %#v, %v", text, got, ok)
		}
	}
	for _, text := range []string{"", "demo", "quant:Q4_0", "./model", "../model", "/models/a", "folder/", "a/b/c",
		"~/model",
		"models/a.gguf", "http://host:80/v1", "org/name@", "org/name:", "org/name@../x", "a--b/c", `C:\a/b`} {
		if got, ok := ParseName(text); ok {
			t.Errorf("%q is read as %#v", text, got)
		}
	}
}

func TestOtherVocabulariesAreFetchedWithoutTokenizerJSON(t *testing.T) {
	listing := map[string]entry{"config.json": {}, singleFile: {}, "original/other.tiktoken": {}}
	vocabularies := []string{"tokenizer.model", "tekken.json", "qwen.tiktoken"}
	for _, name := range vocabularies {
		listing[name] = entry{}
	}
	for _, wanted := range [][]string{vocabularies, {"tokenizer.json"}} {
		listing[wanted[0]] = entry{}
		got, err := selectFiles(listing, "", nil)
		want := slices.Concat([]string{"config.json"}, wanted, []string{singleFile})
		if err != nil || !slices.Equal(got.files, want) {
			t.Errorf("got %v, %v; want %v", got.files, err, want)
		}
	}
}

func TestModelFetchesOnlyWhatIsNeeded(t *testing.T) {
	server, files := testenv.NewHub(t), shardedModel()
	commit := server.AddModel("org/name", files)
	local := mustModel(t, quickClient(nil), testName)
	root := filepath.Join(server.Cache, "models--org--name")
	if local.Path != filepath.Join(root, "snapshots", commit) || local.Commit != commit {
		t.Fatalf("got %+v", local)
	}
	if got, _ := fs.Glob(os.DirFS(local.Path), "*"); !slices.Equal(got, shardedSelection) {
		t.Errorf("the snapshot holds %v", got)
	}
	for _, file := range shardedSelection {
		wantContent(t, filepath.Join(local.Path, file), files[file])
	}
	wantContent(t, filepath.Join(root, "refs", "main"), []byte(commit))

	sent, requests := server.BytesSent(), len(server.Requests())
	mustModel(t, quickClient(nil), Name{Repository: "org/name", Revision: commit})
	if len(server.Requests()) != requests {
		t.Error("a cached commit needed the Hub")
	}
	mustModel(t, quickClient(nil), testName)
	if server.BytesSent() != sent {
		t.Error("cached files were fetched again")
	}
}

func TestBlobsAreNamedByTheirChecksums(t *testing.T) {
	server := testenv.NewHub(t)
	server.AddModel("org/name", map[string][]byte{
		"config.json": []byte("hello\n"), "model.safetensors": []byte("abc"), "tokenizer.json": {},
	})
	local := mustModel(t, quickClient(nil), testName)
	for file, checksum := range map[string]string{ // from git hash-object and sha256sum
		"config.json":       "ce013625030ba8dba906f756967f9e9ca394464a",
		"tokenizer.json":    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
		"model.safetensors": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
	} {
		target, err := os.Readlink(filepath.Join(local.Path, file))
		if target != filepath.Join("..", "..", "blobs", checksum) {
			t.Errorf("%s links to %q, error %v", file, target, err)
		}
	}
}

func TestOneCommitServesAllFiles(t *testing.T) {
	server := testenv.NewHub(t)
	first := server.AddModel("org/name", named("config.json", "model.safetensors"))
	server.Tag("org/name", "refs/pr/1", first)
	local := mustModel(t, quickClient(func(string, int64, int64) {
		server.AddModel("org/name", map[string][]byte{"config.json": {1}, "model.safetensors": {2}})
	}), testName)
	wantContent(t, filepath.Join(local.Path, "model.safetensors"), []byte("model.safetensors"))
	wantContent(t, filepath.Join(mustModel(t, quickClient(nil), testName).Path, "model.safetensors"), []byte{2})
	if got := mustModel(t, quickClient(nil), Name{Repository: "org/name", Revision: "refs/pr/1"}); got.Commit != first {
		t.Errorf("the tag gives %s", got.Commit)
	}
}

func TestGGUFChoice(t *testing.T) {
	server := testenv.NewHub(t)
	server.AddModel("org/name",
		named("config.json", "Qwen3-Q4_K_M.gguf", "qwen3.q4_k_s.gguf", "Qwen3-IQ4_XS.gguf", "mmproj-F16.gguf",
			"Qwen3-BF16.gguf", "Qwen3-bf16-Q2_K.gguf", "Qwen3-UD-Q4_K_XL.gguf", "Qwen3-IQ1_S.gguf",
			"Qwen3-UD-IQ1_S.gguf", "imatrix.gguf",
			"Q8_0/Qwen3-Q8_0-00001-of-00002.gguf", "Q8_0/Qwen3-Q8_0-00002-of-00002.gguf", "Q6_K/model.gguf",
			"Qwen3-APEX-Mini.gguf",
			"a-Q5_0.gguf", "b-Q5_0.gguf", "Qwen3-Q3_K-00001-of-00002.gguf"))
	for quant, want := range map[string]string{
		"Q4_K_M": "Qwen3-Q4_K_M.gguf", "q4_k_m": "Qwen3-Q4_K_M.gguf", "Q4_K_S": "qwen3.q4_k_s.gguf",
		"BF16": "Qwen3-BF16.gguf",
		"Q2_K": "Qwen3-bf16-Q2_K.gguf", "Q4_K_XL": "Qwen3-UD-Q4_K_XL.gguf", "IQ1_S": "Qwen3-IQ1_S.gguf",
		"ud-iq1_s": "Qwen3-UD-IQ1_S.gguf",
		"Q8_0":     "Q8_0/Qwen3-Q8_0-00001-of-00002.gguf", "Q6_K": "Q6_K/model.gguf",
		"apex-mini": "Qwen3-APEX-Mini.gguf", "b-Q5_0.gguf": "b-Q5_0.gguf",
	} {
		local := mustModel(t, quickClient(nil), Name{Repository: "org/name", Quant: quant})
		wantContent(t, local.Path, []byte(want))
		if quant == "Q8_0" {
			wantContent(t, filepath.Join(filepath.Dir(local.Path), "Qwen3-Q8_0-00002-of-00002.gguf"),
				[]byte("Q8_0/Qwen3-Q8_0-00002-of-00002.gguf"))
		}
	}
	for quant, want := range map[string][]string{
		"Q4_K": {"no Q4_K GGUF", ":Q4_K_M", ":UD-Q4_K_XL"}, "F16": {"no F16 GGUF"}, "Q4_XS": {"no Q4_XS GGUF"},
		"Q5_0": {"several", ":a-Q5_0.gguf, :b-Q5_0.gguf"}, "": {"several", ":Q8_0"},
		"Q3_K": {"Qwen3-Q3_K-00002-of-00002.gguf", "missing"},
	} {
		_, err := quickClient(nil).Model(t.Context(), Name{Repository: "org/name", Quant: quant})
		wantError(t, err, want...)
	}
	server.AddModel("org/only", named("mmproj-F16.gguf", "imatrix.gguf", "model.gguf"))
	wantContent(t, mustModel(t, quickClient(nil), Name{Repository: "org/only"}).Path, []byte("model.gguf"))
}

func TestUnusableRepositories(t *testing.T) {
	server := testenv.NewHub(t)
	outside := named("config.json", "../../../outside.safetensors")
	outside[indexFile] = []byte(`{"weight_map": {"a": "../../../outside.safetensors"}}`)
	for want, files := range map[string]map[string][]byte{
		"no safetensors or GGUF": named("config.json", "pytorch_model.bin",
			"../../outside.gguf"),
		"no config.json": named("model.safetensors"),
		`"model-00002-of-00002.safetensors" is missing`: named("config.json", "model-00001-of-00002.safetensors"),
		"is damaged":                      named("config.json", indexFile),
		`outside.safetensors" is missing`: outside,
	} {
		server.AddModel("org/name", files)
		_, err := quickClient(nil).Model(t.Context(), testName)
		wantError(t, err, "org/name", want)
	}
	_, err := quickClient(nil).File(t.Context(), ModelKind, "org/name", "", "../../../outside.safetensors")
	wantError(t, err, "not a path inside")
}

func TestCacheStandsInForTheHub(t *testing.T) {
	for _, cause := range []string{"offline", "unreachable", "no listing"} {
		t.Run(cause, func(t *testing.T) {
			server := testenv.NewHub(t)
			server.AddModel("org/name", shardedModel())
			want := mustModel(t, quickClient(nil), testName)
			requests := len(server.Requests())
			if cause == "unreachable" {
				server.Close()
			} else {
				t.Setenv("HF_HUB_OFFLINE", "True")
			}
			if cause == "no listing" {
				_ = os.RemoveAll(filepath.Join(server.Cache, "models--org--name", "trees"))
			}
			if got := mustModel(t, quickClient(nil), testName); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v", got)
			}
			_ = os.Remove(filepath.Join(want.Path, "model-00002-of-00002.safetensors"))
			_, err := quickClient(nil).Model(t.Context(), testName)
			wantError(t, err, "model-00002-of-00002.safetensors")
			_, err = quickClient(nil).Model(t.Context(), Name{Repository: "org/other"})
			if !errors.Is(err, ErrUnreachable) {
				t.Errorf("an uncached model gives %v", err)
			}
			if len(server.Requests()) != requests {
				t.Error("the Hub was asked")
			}
		})
	}
}

func TestMirrorWithoutListings(t *testing.T) {
	server := testenv.NewHub(t)
	server.AddModel("org/name", shardedModel())
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.Contains(r.URL.Path, "/tree/") {
			return false
		}
		http.NotFound(w, r)
		return true
	})
	got, _ := fs.Glob(os.DirFS(mustModel(t, quickClient(nil), testName).Path), "*")
	if !slices.Equal(got, shardedSelection) {
		t.Errorf("the snapshot holds %v", got)
	}
}

func TestHeadersIsAFileSystem(t *testing.T) {
	server := testenv.NewHub(t)
	server.AddModel("org/name", shardedModel())
	for _, cached := range []bool{false, true} {
		if cached {
			mustModel(t, quickClient(nil), testName)
			server.Close()
		}
		files, main, err := quickClient(nil).Headers(t.Context(), testName)
		if err != nil || main != "" {
			t.Fatal(main, err)
		}
		if err := fstest.TestFS(files, shardedSelection...); err != nil {
			t.Error(err)
		}
		if got, _ := fs.Glob(files, "*"); !slices.Equal(got, shardedSelection) {
			t.Errorf("the files are %v", got)
		}
	}
}

func TestHeadersReadsLittleAndStoresNothing(t *testing.T) {
	server, content := testenv.NewHub(t), noise(2*maxWindow, 1)
	server.AddModel("org/name", map[string][]byte{"Q4_0/model.gguf": content})
	files, main, err := quickClient(nil).Headers(t.Context(), Name{Repository: "org/name", Quant: "Q4_0"})
	if err != nil || main != "Q4_0/model.gguf" {
		t.Fatal(main, err)
	}
	if folder, _ := fs.ReadDir(files, "."); len(folder) != 1 || !folder[0].IsDir() {
		t.Errorf("the top folder holds %v", folder)
	}
	file, err := files.Open(main)
	if err != nil {
		t.Fatal(err)
	}
	server.Drop(2, 1000)
	read := func(offset, length int) {
		got := make([]byte, length)
		_, err := file.(io.ReaderAt).ReadAt(got, int64(offset))
		if err != nil || !bytes.Equal(got, content[offset:offset+length]) {
			t.Fatalf("%d bytes at %d are wrong, error %v", length, offset, err)
		}
	}
	for offset := 0; offset < 200_000; offset += 7 {
		read(offset, 7)
	}
	if sent, requests := server.BytesSent(), len(server.Requests()); sent > 400_000 || requests > 15 {
		t.Errorf("a header of 200 kB took %d bytes in %d requests", sent, requests)
	}
	read(len(content)-5, 5)
	read(3, maxWindow+1)
	if _, err := os.Stat(server.Cache); err == nil {
		t.Error("something was stored")
	}
}
