package testenv

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Hub is a Hugging Face Hub on the loopback interface. As on the real one, listings come in pages, and weights and
// Parquet files are served by a second host.
type Hub struct {
	URL   string // the value of HF_ENDPOINT
	Cache string // the value of HF_HUB_CACHE, at first empty

	t            testing.TB
	hub, storage *httptest.Server

	mutex        sync.Mutex
	repositories map[string]*repository // by "models/org/name" or "datasets/org/name"
	blobs        map[string]file        // by SHA-256
	requests     []HubRequest
	bytesSent    int64
	intercept    func(http.ResponseWriter, *http.Request) bool
	throttled    int
	drops        int
	dropAfter    int
	corruptions  int
}

// HubRequest is a request that the mock received.
type HubRequest struct {
	Method, Path, Range, Authorization string
	Storage                            bool // it went to the second host
}

type repository struct {
	commits map[string]map[string]file
	refs    map[string]string
	token   string // needed for the files, if not ""
}

type file struct {
	content        []byte
	blobID, sha256 string // sha256 is "" for a file kept in git
}

// NewHub starts a mock Hub and, until the test ends, points the HF_ variables at it and at an empty cache.
// Programs that the test starts inherit them. The test cannot be parallel.
func NewHub(t testing.TB) *Hub {
	t.Helper()
	h := &Hub{t: t, repositories: map[string]*repository{}, blobs: map[string]file{}}
	h.hub = httptest.NewServer(h.handler(false, h.serveHub))
	h.storage = httptest.NewServer(h.handler(true, h.serveStorage))
	t.Cleanup(h.Close)
	home := t.TempDir()
	h.URL, h.Cache = h.hub.URL, filepath.Join(home, "hub")
	for name, value := range map[string]string{
		"HF_ENDPOINT": h.URL, "HF_HOME": home, "HF_HUB_CACHE": h.Cache, "HF_HUB_OFFLINE": "",
		"HF_TOKEN": "", "HUGGING_FACE_HUB_TOKEN": "", "HF_TOKEN_PATH": "", "HF_HUB_DOWNLOAD_TIMEOUT": "",
		"TRANSFORMERS_OFFLINE": "", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "",
	} {
		t.Setenv(name, value)
	}
	return h
}

// Close stops the mock, after which the Hub is unreachable.
func (h *Hub) Close() {
	h.hub.Close()
	h.storage.Close()
}

// AddModel commits files, by slash-separated path, to the main branch of a model. It returns the commit.
func (h *Hub) AddModel(name string, files map[string][]byte) string {
	return h.commit("models/"+name, "", files)
}

// AddModelFolder is AddModel for the files under a folder.
func (h *Hub) AddModelFolder(name, folder string) string {
	h.t.Helper()
	files := map[string][]byte{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[file], err = os.ReadFile(filepath.Join(folder, file))
		}
		return err
	})
	if err != nil {
		h.t.Fatal(err)
	}
	return h.AddModel(name, files)
}

// AddDataset is AddModel for a data set.
func (h *Hub) AddDataset(name string, files map[string][]byte) string {
	return h.commit("datasets/"+name, "", files)
}

// AddDatasetAt is AddDataset with a commit of the caller's choice, 40 hexadecimal digits.
func (h *Hub) AddDatasetAt(name, commit string, files map[string][]byte) {
	h.commit("datasets/"+name, commit, files)
}

func (h *Hub) commit(key, commit string, contents map[string][]byte) string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	files, summary := map[string]file{}, key
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		content := contents[name]
		stored := file{content: content, blobID: gitBlobID(content)}
		large := []string{".safetensors", ".gguf", ".bin", ".onnx", ".parquet", ".zip"}
		if slices.Contains(large, strings.ToLower(path.Ext(name))) {
			stored.sha256 = fmt.Sprintf("%x", sha256.Sum256(content))
			stored.blobID = gitBlobID([]byte(stored.sha256)) // git holds only a pointer
			h.blobs[stored.sha256] = stored
		}
		files[name] = stored
		summary += name + stored.blobID
	}
	if commit == "" {
		commit = gitBlobID([]byte(summary))
	}
	if h.repositories[key] == nil {
		h.repositories[key] = &repository{commits: map[string]map[string]file{}, refs: map[string]string{}}
	}
	h.repositories[key].commits[commit] = files
	h.repositories[key].refs["main"] = commit
	return commit
}

func gitBlobID(content []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
}

func (h *Hub) change(edit func()) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	edit()
}

// Tag points a tag or branch of a model at a commit.
func (h *Hub) Tag(name, ref, commit string) {
	h.change(func() { h.repositories["models/"+name].refs[ref] = commit })
}

// Gate lets anyone list a model's files, but only the holder of token read them.
func (h *Hub) Gate(name, token string) {
	h.change(func() { h.repositories["models/"+name].token = token })
}

// Throttle answers the next count requests with 429 and "Retry-After: 0".
func (h *Hub) Throttle(count int) { h.change(func() { h.throttled = count }) }

// Drop cuts the connection of the next count downloads that are longer than after bytes, at that point.
func (h *Hub) Drop(count, after int) { h.change(func() { h.drops, h.dropAfter = count, after }) }

// Corrupt changes the last byte of the file in the next count downloads.
func (h *Hub) Corrupt(count int) { h.change(func() { h.corruptions = count }) }

// Intercept shows every request, to either host, to handler first. It returns true if it has answered.
func (h *Hub) Intercept(handler func(http.ResponseWriter, *http.Request) bool) {
	h.change(func() { h.intercept = handler })
}

// Requests returns the requests so far, in order.
func (h *Hub) Requests() (requests []HubRequest) {
	h.change(func() { requests = slices.Clone(h.requests) })
	return requests
}

// BytesSent returns how many bytes of files have been sent so far.
func (h *Hub) BytesSent() (count int64) {
	h.change(func() { count = h.bytesSent })
	return count
}
