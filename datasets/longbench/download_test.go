package longbench

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/internal/testenv"
)

// serve points a pin at a local server that has the given content, and gives the test an empty cache.
func serve(t *testing.T, pin *hub.Pin, content []byte) {
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("HF_HUB_OFFLINE", "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(content)
	}))
	original, digest := *pin, sha256.Sum256(content)
	*pin = hub.Pin{Address: server.URL + "/file", SHA256: hex.EncodeToString(digest[:]), Size: int64(len(content))}
	t.Cleanup(func() {
		*pin = original
		server.Close()
	})
}

func TestDownloadRows(t *testing.T) {
	server := testenv.NewHub(t)
	if _, _, err := Read(t.Context(), hub.New(nil), nil, nil, 0, nil); err == nil ||
		!strings.Contains(err.Error(), "--data FILE") || !strings.Contains(err.Error(), "--data sample") {
		t.Errorf("a failed download does not name both alternatives: %v", err)
	}
	server.AddDatasetAt("THUDM/LongBench", v1Rows.commit, map[string][]byte{"data.zip": zipped(t, official)})
	server.AddDataset("zai-org/LongBench-v2", map[string][]byte{"data.json": []byte("[" + v2Row + "]")})
	for _, c := range []struct{ tasks, want, source string }{
		{"", "qasper:q1 hotpotqa:h1 hotpotqa:h2", "THUDM/LongBench@5e628be"},
		{"v2", "v2:q", "zai-org/LongBench-v2@main"},
		{"v2 hotpotqa_e", "hotpotqa_e:h1 v2:q", "THUDM/LongBench@5e628be, zai-org/LongBench-v2@main"},
	} {
		all, source, err := Read(t.Context(), hub.New(nil), nil, strings.Fields(c.tasks), 0, nil)
		if got := listing(all); err != nil || got != c.want || source != c.source {
			t.Errorf("%q: got %q from %q, %v", c.tasks, got, source, err)
		}
	}
}

func TestDownloadTemplates(t *testing.T) {
	serve(t, &v1Templates.pin, []byte(`{"qasper": "{input} {context}"}`))
	all, _, err := Read(t.Context(), nil, []string{folderWith(t, official)}, []string{"qasper"}, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := loaded(Prompts(t.Context(), hub.New(nil), "", all)); err != nil || got[0] != "why? text q1" {
		t.Errorf("got %q, %v", got, err)
	}
	v1Templates.pin.SHA256 = strings.Repeat("0", 64)
	_, err = Prompts(t.Context(), hub.New(nil), "", all)
	if err == nil || !strings.Contains(err.Error(), "--prompts DIR") {
		t.Errorf("with another checksum: %v", err)
	}
}

func TestJiebaFromItsPackageOrAFolder(t *testing.T) {
	folder := folderWith(t, map[string]string{
		"jieba-0.42.1/jieba/dict.txt": "words", "jieba-0.42.1/jieba/finalseg/prob_emit.py": "table",
	})
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressor)
	if err := errors.Join(writer.AddFS(os.DirFS(folder)), writer.Close(), compressor.Close()); err != nil {
		t.Fatal(err)
	}
	serve(t, &jiebaPackage, archive.Bytes())
	for _, given := range []string{"", folder + "/jieba-0.42.1", folder + "/jieba-0.42.1/jieba"} {
		read, err := Jieba(t.Context(), hub.New(nil), given)
		if err != nil {
			t.Fatal(err)
		}
		words, _ := read("dict.txt")
		table, _ := read("finalseg/prob_emit.py")
		_, err = read("finalseg/prob_start.py")
		if string(words) != "words" || string(table) != "table" || !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("from %q: %q, %q, %v", given, words, table, err)
		}
	}
}
