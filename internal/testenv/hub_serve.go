package testenv

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// pageLength is short so that ordinary tests meet several pages.
const pageLength = 5

var (
	apiRoute  = regexp.MustCompile(`^/api/((?:models|datasets)/[^/]+/[^/]+)(?:/(revision|tree)/([^/]+))?/?$`)
	fileRoute = regexp.MustCompile(`^/(datasets/)?([^/]+/[^/]+)/resolve/([^/]+)/(.+)$`)
)

func (h *Hub) handler(storage bool, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		h.mutex.Lock()
		request := HubRequest{r.Method, r.URL.Path, r.Header.Get("Range"), r.Header.Get("Authorization"), storage}
		h.requests = append(h.requests, request)
		intercept, throttled := h.intercept, takeOne(&h.throttled)
		h.mutex.Unlock()
		switch {
		case intercept != nil && intercept(w, r):
		case throttled:
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			serve(w, r)
		}
	}
}

func takeOne(count *int) bool {
	if *count <= 0 {
		return false
	}
	*count--
	return true
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Error-Code", code)
	w.WriteHeader(status)
}

// found is a commit as one request may see it.
type found struct {
	commit  string
	files   map[string]file
	allowed bool
}

// find looks up a revision, and answers the request if there is none.
func (h *Hub) find(w http.ResponseWriter, r *http.Request, key, escapedRevision string) (found, bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	repository, authorization := h.repositories[key], r.Header.Get("Authorization")
	if repository == nil {
		status := http.StatusNotFound
		if authorization == "" {
			status = http.StatusUnauthorized
		}
		refuse(w, status, "RepoNotFound")
		return found{}, false
	}
	revision, _ := url.PathUnescape(cmp.Or(escapedRevision, "main"))
	commit := cmp.Or(repository.refs[revision], revision)
	if repository.commits[commit] == nil {
		refuse(w, http.StatusNotFound, "RevisionNotFound")
		return found{}, false
	}
	allowed := repository.token == "" || authorization == "Bearer "+repository.token
	return found{commit, repository.commits[commit], allowed}, true
}

func (h *Hub) serveHub(w http.ResponseWriter, r *http.Request) {
	if route := apiRoute.FindStringSubmatch(r.URL.EscapedPath()); route != nil {
		if at, ok := h.find(w, r, route[1], route[3]); ok && route[2] == "tree" {
			h.serveTree(w, r, at)
		} else if ok {
			serveInformation(w, route[1], at)
		}
	} else if route := fileRoute.FindStringSubmatch(r.URL.EscapedPath()); route != nil {
		if at, ok := h.find(w, r, cmp.Or(route[1], "models/")+route[2], route[3]); ok {
			name, _ := url.PathUnescape(route[4])
			h.serveFile(w, r, at, name)
		}
	} else {
		http.NotFound(w, r)
	}
}

func serveInformation(w http.ResponseWriter, key string, at found) {
	var siblings []map[string]string
	for _, name := range slices.Sorted(maps.Keys(at.files)) {
		siblings = append(siblings, map[string]string{"rfilename": name})
	}
	_, name, _ := strings.Cut(key, "/")
	_ = json.NewEncoder(w).Encode(map[string]any{"id": name, "sha": at.commit, "siblings": siblings})
}

func (h *Hub) serveTree(w http.ResponseWriter, r *http.Request, at found) {
	names := slices.Sorted(maps.Keys(at.files))
	cursor, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
	names = names[min(max(cursor, 0), len(names)):]
	if len(names) > pageLength {
		names = names[:pageLength]
		next := fmt.Sprintf("%s%s?recursive=true&cursor=%d", h.URL, r.URL.EscapedPath(), cursor+pageLength)
		w.Header().Set("Link", "<"+next+`>; rel="next"`)
	}
	page := []map[string]any{}
	for _, name := range names {
		stored := at.files[name]
		item := map[string]any{"type": "file", "path": name, "oid": stored.blobID, "size": len(stored.content)}
		if checksum := stored.sha256; checksum != "" {
			if !at.allowed {
				checksum = strings.Repeat("*", len(checksum))
			}
			item["lfs"] = map[string]any{"oid": checksum, "size": len(stored.content), "pointerSize": 134}
		}
		page = append(page, item)
	}
	_ = json.NewEncoder(w).Encode(page)
}

func (h *Hub) serveFile(w http.ResponseWriter, r *http.Request, at found, name string) {
	stored, exists := at.files[name]
	w.Header().Set("X-Repo-Commit", at.commit)
	switch {
	case !at.allowed && r.Header.Get("Authorization") == "":
		refuse(w, http.StatusUnauthorized, "GatedRepo")
	case !at.allowed:
		refuse(w, http.StatusForbidden, "GatedRepo")
	case !exists:
		refuse(w, http.StatusNotFound, "EntryNotFound")
	case stored.sha256 != "":
		w.Header().Set("X-Linked-Etag", strconv.Quote(stored.sha256))
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(stored.content)))
		http.Redirect(w, r, h.storage.URL+"/"+stored.sha256+"?signature=signed", http.StatusFound)
	default:
		w.Header().Set("ETag", strconv.Quote(stored.blobID))
		h.serveContent(w, r, stored.content)
	}
}

func (h *Hub) serveStorage(w http.ResponseWriter, r *http.Request) {
	var stored file
	h.change(func() { stored = h.blobs[strings.TrimPrefix(r.URL.Path, "/")] })
	if stored.sha256 == "" {
		http.NotFound(w, r)
		return
	}
	h.serveContent(w, r, stored.content)
}

func (h *Hub) serveContent(w http.ResponseWriter, r *http.Request, content []byte) {
	h.change(func() {
		if r.Method == http.MethodGet && len(content) > 0 && takeOne(&h.corruptions) {
			content = bytes.Clone(content)
			content[len(content)-1] ^= 1
		}
	})
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(&meteredWriter{ResponseWriter: w, server: h}, r, "", time.Time{}, bytes.NewReader(content))
}

// meteredWriter counts the bytes of a download, and cuts it off if Drop asked for that.
type meteredWriter struct {
	http.ResponseWriter
	server  *Hub
	written int
}

func (w *meteredWriter) Write(data []byte) (int, error) {
	h, dropped := w.server, false
	h.change(func() {
		dropped = w.written+len(data) > h.dropAfter && takeOne(&h.drops)
		if dropped {
			data = data[:max(0, h.dropAfter-w.written)]
		}
		h.bytesSent += int64(len(data))
	})
	count, err := w.ResponseWriter.Write(data)
	w.written += count
	if dropped {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		panic(http.ErrAbortHandler) // net/http's way to close a connection in mid-answer
	}
	return count, err
}
