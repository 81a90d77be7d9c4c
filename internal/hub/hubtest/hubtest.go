// Package hubtest runs a Hugging Face Hub on the loopback interface, for tests.
//
//	server := hubtest.New(t)
//	server.AddModel("org/name", map[string][]byte{"model-Q4_K_M.gguf": content})
//
// As on the real Hub, listings come in pages, and weights and Parquet files are served by a second host.
package hubtest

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

// Server is a mock Hub.
type Server struct {
	URL   string // the value of HF_ENDPOINT
	Cache string // the value of HF_HUB_CACHE, at first empty

	t            testing.TB
	hub, storage *httptest.Server

	mutex        sync.Mutex
	repositories map[string]*repository // by "models/org/name" or "datasets/org/name"
	blobs        map[string]file        // by SHA-256
	requests     []Request
	bytesSent    int64
	intercept    func(http.ResponseWriter, *http.Request) bool
	throttled    int
	drops        int
	dropAfter    int
	corruptions  int
}

// Request is a request that the mock received.
type Request struct {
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

// New starts a mock Hub and, until the test ends, points the HF_ variables at it and at an empty cache.
// Programs that the test starts inherit them. The test cannot be parallel.
func New(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, repositories: map[string]*repository{}, blobs: map[string]file{}}
	s.hub = httptest.NewServer(s.handler(false, s.serveHub))
	s.storage = httptest.NewServer(s.handler(true, s.serveStorage))
	t.Cleanup(s.Close)
	home := t.TempDir()
	s.URL, s.Cache = s.hub.URL, filepath.Join(home, "hub")
	for name, value := range map[string]string{
		"HF_ENDPOINT": s.URL, "HF_HOME": home, "HF_HUB_CACHE": s.Cache, "HF_HUB_OFFLINE": "",
		"HF_TOKEN": "", "HUGGING_FACE_HUB_TOKEN": "", "HF_TOKEN_PATH": "", "HF_HUB_DOWNLOAD_TIMEOUT": "",
		"TRANSFORMERS_OFFLINE": "", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "",
	} {
		t.Setenv(name, value)
	}
	return s
}

// Close stops the mock, after which the Hub is unreachable.
func (s *Server) Close() {
	s.hub.Close()
	s.storage.Close()
}

// AddModel commits files, by slash-separated path, to the main branch of a model. It returns the commit.
func (s *Server) AddModel(name string, files map[string][]byte) string {
	return s.commit("models/"+name, "", files)
}

// AddModelFolder is AddModel for the files under a folder.
func (s *Server) AddModelFolder(name, folder string) string {
	s.t.Helper()
	files := map[string][]byte{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[file], err = os.ReadFile(filepath.Join(folder, file))
		}
		return err
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return s.AddModel(name, files)
}

// AddDataset is AddModel for a data set.
func (s *Server) AddDataset(name string, files map[string][]byte) string {
	return s.commit("datasets/"+name, "", files)
}

// AddDatasetAt is AddDataset with a commit of the caller's choice, 40 hexadecimal digits.
func (s *Server) AddDatasetAt(name, commit string, files map[string][]byte) {
	s.commit("datasets/"+name, commit, files)
}

func (s *Server) commit(key, commit string, contents map[string][]byte) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	files, summary := map[string]file{}, key
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		content := contents[name]
		stored := file{content: content, blobID: gitBlobID(content)}
		large := []string{".safetensors", ".gguf", ".bin", ".onnx", ".parquet", ".zip"}
		if slices.Contains(large, strings.ToLower(path.Ext(name))) {
			stored.sha256 = fmt.Sprintf("%x", sha256.Sum256(content))
			stored.blobID = gitBlobID([]byte(stored.sha256)) // git holds only a pointer
			s.blobs[stored.sha256] = stored
		}
		files[name] = stored
		summary += name + stored.blobID
	}
	if commit == "" {
		commit = gitBlobID([]byte(summary))
	}
	if s.repositories[key] == nil {
		s.repositories[key] = &repository{commits: map[string]map[string]file{}, refs: map[string]string{}}
	}
	s.repositories[key].commits[commit] = files
	s.repositories[key].refs["main"] = commit
	return commit
}

func gitBlobID(content []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
}

func (s *Server) change(edit func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	edit()
}

// Tag points a tag or branch of a model at a commit.
func (s *Server) Tag(name, ref, commit string) {
	s.change(func() { s.repositories["models/"+name].refs[ref] = commit })
}

// Gate lets anyone list a model's files, but only the holder of token read them.
func (s *Server) Gate(name, token string) {
	s.change(func() { s.repositories["models/"+name].token = token })
}

// Throttle answers the next count requests with 429 and "Retry-After: 0".
func (s *Server) Throttle(count int) { s.change(func() { s.throttled = count }) }

// Drop cuts the connection of the next count downloads that are longer than after bytes, at that point.
func (s *Server) Drop(count, after int) { s.change(func() { s.drops, s.dropAfter = count, after }) }

// Corrupt changes the last byte of the file in the next count downloads.
func (s *Server) Corrupt(count int) { s.change(func() { s.corruptions = count }) }

// Intercept shows every request, to either host, to handler first. It returns true if it has answered.
func (s *Server) Intercept(handler func(http.ResponseWriter, *http.Request) bool) {
	s.change(func() { s.intercept = handler })
}

// Requests returns the requests so far, in order.
func (s *Server) Requests() (requests []Request) {
	s.change(func() { requests = slices.Clone(s.requests) })
	return requests
}

// BytesSent returns how many bytes of files have been sent so far.
func (s *Server) BytesSent() (count int64) {
	s.change(func() { count = s.bytesSent })
	return count
}
