package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moeval/moeval/internal/testenv"
)

// oneFile starts a Hub whose model is one GGUF of 100,000 bytes.
func oneFile(t *testing.T) (*testenv.Hub, []byte) {
	server, content := testenv.NewHub(t), noise(100_000, 2)
	server.AddModel("org/name", map[string][]byte{"model.gguf": content})
	return server, content
}

// onStorage has handler answer the requests for weights when it returns true.
func onStorage(server *testenv.Hub, handler func(http.ResponseWriter, *http.Request) bool) {
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return r.URL.Query().Has("signature") && handler(w, r)
	})
}

func blobs(server *testenv.Hub) []string {
	paths, _ := filepath.Glob(filepath.Join(server.Cache, "*", "blobs", "*"))
	return paths
}

func TestDroppedConnectionsResume(t *testing.T) {
	server, content := oneFile(t)
	server.Throttle(3)
	server.Drop(20, 4000) // more drops than maxAttempts, but each brings bytes
	var last int64
	local := mustModel(t, quickClient(func(file string, done, total int64) {
		if file != "model.gguf" || done < last || total != 100_000 {
			t.Errorf("progress %s %d/%d after %d", file, done, total, last)
		}
		last = done
	}), testName)
	wantContent(t, local.Path, content)
	if server.BytesSent() != 100_000 || last != 100_000 {
		t.Errorf("%d bytes were sent, %d reported", server.BytesSent(), last)
	}
}

func TestNextRunResumes(t *testing.T) {
	for damage, wantSent := range map[string]int64{"none": 100_000, "changed": 200_000, "too long": 130_000} {
		t.Run(damage, func(t *testing.T) {
			server, content := oneFile(t)
			server.Drop(1, 30_000)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_, err := quickClient(func(_ string, done, _ int64) {
				if done == 30_000 {
					cancel()
				}
			}).Model(ctx, testName)
			if !errors.Is(err, context.Canceled) || len(blobs(server)) != 1 ||
				!strings.HasSuffix(blobs(server)[0], ".incomplete") {
				t.Fatalf("error %v, blobs %v", err, blobs(server))
			}
			if size := map[string]int{"changed": 30_000, "too long": 100_001}[damage]; size > 0 {
				_ = os.WriteFile(blobs(server)[0], noise(size, 3), 0o666)
			}
			wantContent(t, mustModel(t, quickClient(nil), testName).Path, content)
			if server.BytesSent() != wantSent {
				t.Errorf("%d bytes were sent; want %d", server.BytesSent(), wantSent)
			}
		})
	}
}

func TestWrongChecksumLeavesNothing(t *testing.T) {
	for _, file := range []string{"large.gguf", "small.json"} {
		server := testenv.NewHub(t)
		server.AddModel("org/name", named(file))
		server.Corrupt(2)
		_, err := quickClient(nil).File(t.Context(), ModelKind, "org/name", "", file)
		wantError(t, err, file, "checksum")
		if left := blobs(server); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	}
}

func TestCutOffBlobIsReplaced(t *testing.T) {
	server, content := oneFile(t)
	mustModel(t, quickClient(nil), testName)
	if err := os.Truncate(blobs(server)[0], 10); err != nil {
		t.Fatal(err)
	}
	wantContent(t, mustModel(t, quickClient(nil), testName).Path, content)
}

func TestServerThatStallsThenIgnoresRanges(t *testing.T) {
	server, content := oneFile(t)
	var calls atomic.Int32
	onStorage(server, func(w http.ResponseWriter, r *http.Request) bool {
		switch calls.Add(1) {
		case 1:
			<-r.Context().Done()
		case 2:
			_, _ = w.Write(content[:50_000])
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		default:
			_, _ = w.Write(content)
		}
		return true
	})
	client := quickClient(nil)
	client.stall = 300 * time.Millisecond
	wantContent(t, mustModel(t, client, testName).Path, content)
}

func TestRetriesAreBounded(t *testing.T) {
	for retryAfter, want := range map[string]int32{"": maxAttempts, "86400": 1} {
		server, _ := oneFile(t)
		var calls atomic.Int32
		onStorage(server, func(w http.ResponseWriter, _ *http.Request) bool {
			calls.Add(1)
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		})
		_, err := quickClient(nil).Model(t.Context(), testName)
		wantError(t, err, "model.gguf", "503")
		if calls.Load() != want {
			t.Errorf("Retry-After %q: %d attempts; want %d", retryAfter, calls.Load(), want)
		}
	}
}

func TestAskedWait(t *testing.T) {
	const none = -time.Second
	for _, c := range []struct {
		status int
		header http.Header
		want   time.Duration
	}{
		{429, http.Header{"Retry-After": {"7"}}, 7 * time.Second},
		{503, http.Header{"Retry-After": {"Wed, 21 Oct 2015 07:28:00 GMT"}}, 0},
		{429, http.Header{"Ratelimit": {`"api";r=0;t=55`}, "Retry-After": {"7"}}, 55 * time.Second},
		{429, http.Header{"Ratelimit": {`"api";r=10;t=55`}}, none},
		{502, http.Header{"Ratelimit": {`"api";r=499;t=290`}}, none},
		{502, http.Header{"Ratelimit": {`"api";r=0;t=290`}}, none},
	} {
		if got := *cmp.Or(askedWait(&http.Response{StatusCode: c.status, Header: c.header}), new(none)); got != c.want {
			t.Errorf("HTTP %d with %v gives %v, want %v", c.status, c.header, got, c.want)
		}
	}
}

// Each client opens the lock file for itself, so these contend as processes do.
func TestClientsShareOneDownload(t *testing.T) {
	server, content := oneFile(t)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			local, err := quickClient(nil).Model(t.Context(), testName)
			if err != nil {
				t.Error(err)
			}
			wantContent(t, local.Path, content)
		})
	}
	group.Wait()
	if server.BytesSent() != 100_000 {
		t.Errorf("%d bytes were sent", server.BytesSent())
	}
}

func TestCopyWhereLinksFail(t *testing.T) {
	_, content := oneFile(t)
	client := quickClient(nil)
	client.symlink = func(string, string) error { return errors.ErrUnsupported }
	local := mustModel(t, client, testName)
	if information, err := os.Lstat(local.Path); err != nil || !information.Mode().IsRegular() {
		t.Error(information, err)
	}
	wantContent(t, local.Path, content)
}

func TestTokenStaysAtTheEndpoint(t *testing.T) {
	server, content := oneFile(t)
	server.Gate("org/name", "hf_right")
	_, err := quickClient(nil).Model(t.Context(), testName)
	wantError(t, err, "org/name", "gated", "set HF_TOKEN")

	t.Setenv("HF_TOKEN", "hf_wrong")
	_, err = quickClient(nil).Model(t.Context(), testName)
	wantError(t, err, "gated", "no access")
	if strings.Contains(fmt.Sprint(err), "hf_wrong") {
		t.Errorf("the token is in %v", err)
	}

	t.Setenv("HF_TOKEN", "")
	_ = os.WriteFile(filepath.Join(os.Getenv("HF_HOME"), "token"), []byte("hf_right\n"), 0o600)
	wantContent(t, mustModel(t, quickClient(nil), testName).Path, content)
	requests := server.Requests()
	if last := requests[len(requests)-1]; !last.Storage || last.Authorization != "" {
		t.Errorf("the last request was %+v", last)
	}
}

func TestRefusals(t *testing.T) {
	server, _ := oneFile(t)
	client := quickClient(nil)
	_, unknown := client.Model(t.Context(), Name{Repository: "org/other"})
	_, revision := client.Model(t.Context(), Name{Repository: "org/name", Revision: "v2"})
	_, file := client.File(t.Context(), ModelKind, "org/name", "", "absent.json")
	for want, err := range map[string]error{"org/other: not found": unknown, "org/name@v2: no such revision": revision,
		"absent.json: no such file": file} {
		wantError(t, err, want)
		if !errors.Is(err, ErrNotFound) {
			t.Errorf("%v is not ErrNotFound", err)
		}
	}
	t.Setenv("HF_TOKEN", "hf_secret")
	for status, want := range map[int]string{401: "did not accept your token", 403: "refused access",
		200: "does not answer as a Hub"} {
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			http.Error(w, r.Header.Get("Authorization"), status)
			return true
		})
		_, err := quickClient(nil).Model(t.Context(), testName)
		wantError(t, err, want)
		if strings.Contains(fmt.Sprint(err), "hf_secret") {
			t.Errorf("the token is in %v", err)
		}
	}
}

func TestFileOfADataset(t *testing.T) {
	server := testenv.NewHub(t)
	files := named("data/train 0.parquet", "test#1.jsonl")
	commit := server.AddDataset("org/data", files)
	for range 2 {
		for file, content := range files {
			path, err := quickClient(nil).File(t.Context(), DatasetKind, "org/data", "", file)
			if err != nil || path != filepath.Join(server.Cache, "datasets--org--data", "snapshots", commit, file) {
				t.Fatal(path, err)
			}
			wantContent(t, path, content)
		}
		server.Close()
	}
}

func TestCacheFolder(t *testing.T) {
	testenv.NewHub(t)
	for _, name := range []string{"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("SCRATCH", "/scratch")
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)     // for Windows
	for _, step := range [][3]string{ // each overrides those before it
		{"XDG_CACHE_HOME", "", filepath.Join(home, ".cache", "huggingface", "hub")},
		{"XDG_CACHE_HOME", "x", "x/huggingface/hub"},
		{"HF_HOME", "~/h", filepath.Join(home, "h", "hub")},
		{"HF_HOME", "$SCRATCH/h", "/scratch/h/hub"},
		{"HF_HUB_CACHE", "c", "c"},
		{"HF_HUB_CACHE", "${SCRATCH}c/$MOEVAL_UNSET/$", "/scratchc/$MOEVAL_UNSET/$"},
	} {
		t.Setenv(step[0], step[1])
		if New(nil).cache != step[2] {
			t.Errorf("%s=%s gives %s", step[0], step[1], New(nil).cache)
		}
	}
}
