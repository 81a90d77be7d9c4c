package hub

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const pinnedContent = "the pinned bytes"

// servePinned answers the nth request, counted from 1, with answer.
func servePinned(t *testing.T, answer func(w http.ResponseWriter, n int32)) (*Client, Pin, *atomic.Int32) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, home)
	}
	requests := &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the Hub's token was sent")
		}
		answer(w, requests.Add(1))
	}))
	t.Cleanup(server.Close)
	t.Setenv("HF_TOKEN", "made-up")
	t.Setenv("HF_HUB_OFFLINE", "")
	client := New(nil)
	client.backOff = time.Millisecond
	digest := sha256.Sum256([]byte(pinnedContent))
	return client, Pin{server.URL + "/some/file.txt", hex.EncodeToString(digest[:]), int64(len(pinnedContent))},
		requests
}

func TestPinnedRetriesAndCaches(t *testing.T) {
	client, pin, requests := servePinned(t, func(w http.ResponseWriter, n int32) {
		switch n {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			w.Header().Set("Content-Length", "16")
			_, _ = w.Write([]byte(pinnedContent[:5]))
		default:
			_, _ = w.Write([]byte(pinnedContent))
		}
	})
	expect := func(when string, wantRequests int32) {
		t.Helper()
		content, err := client.Pinned(t.Context(), pin)
		if err != nil || string(content) != pinnedContent || requests.Load() != wantRequests {
			t.Fatalf("%s: %q, %v, after %d requests", when, content, err, requests.Load())
		}
	}
	client.offline = "HF_HUB_OFFLINE"
	if _, err := client.Pinned(t.Context(), pin); !errors.Is(err, ErrUnreachable) {
		t.Fatalf("offline and not cached: %v", err)
	}
	client.offline = ""
	expect("at first", 3)
	client.offline = "HF_HUB_OFFLINE"
	expect("from the cache", 3)

	client.offline = ""
	folder, _ := os.UserCacheDir()
	err := os.WriteFile(filepath.Join(folder, "moeval", pin.SHA256, "file.txt"), []byte("damaged"), 0o666)
	if err != nil {
		t.Fatal(err)
	}
	expect("with a damaged cache", 4)
}

func TestPinnedRefusesOtherContent(t *testing.T) {
	client, pin, _ := servePinned(t, func(w http.ResponseWriter, n int32) {
		if n > 1 {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write([]byte(strings.ToUpper(pinnedContent)))
	})
	for _, want := range []string{"file.txt: the download does not match its checksum", "answered HTTP 404"} {
		if _, err := client.Pinned(t.Context(), pin); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
