package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moeval/moeval/internal/testenv"
)

// listen returns a context whose notices, each a line, are added to text.
func listen(t *testing.T) (ctx context.Context, text *strings.Builder) {
	text = &strings.Builder{}
	return WithNotices(t.Context(), func(notice string) { fmt.Fprintln(text, notice) }), text
}

func wantNotice(t *testing.T, notices *strings.Builder, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(notices.String(), part) {
			t.Errorf("the notices are %q, want %q", notices, part)
		}
	}
}

func TestCacheStandsInAfterADenial(t *testing.T) {
	for _, c := range []struct {
		status      int
		code, token string
	}{
		{401, "", "hf_expired"}, {401, "RepoNotFound", ""},
		{403, "GatedRepo", "hf_other"}, {404, "RepoNotFound", "hf_other"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			server, content := oneFile(t)
			mustModel(t, quickClient(nil), testName)
			t.Setenv("HF_TOKEN", c.token)
			server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
				w.Header().Set("X-Error-Code", c.code)
				w.WriteHeader(c.status)
				return true
			})
			ctx, notices := listen(t)
			local, modelErr := quickClient(nil).Model(ctx, testName)
			_, _, headersErr := quickClient(nil).Headers(ctx, testName)
			path, fileErr := quickClient(nil).File(ctx, ModelKind, testName.Repository, "", "model.gguf")
			if err := errors.Join(modelErr, headersErr, fileErr); err != nil {
				t.Fatal(err)
			}
			wantContent(t, local.Path, content)
			wantContent(t, path, content)
			if strings.Count(notices.String(), "cached copy of org/name, at commit "+local.Commit[:7]) != 3 {
				t.Errorf("the notices are %q", notices)
			}
			if _, err := quickClient(nil).Model(ctx, Name{Repository: "org/other"}); err == nil {
				t.Error("an uncached model was found")
			}
		})
	}
}

func TestCacheStandsInForAGatedUpdate(t *testing.T) {
	server, content := oneFile(t)
	old := mustModel(t, quickClient(nil), testName)
	server.AddModel("org/name", named("model.gguf"))
	server.Gate("org/name", "hf_right")
	wantContent(t, mustModel(t, quickClient(nil), testName).Path, content)
	t.Setenv("HF_TOKEN", "hf_right")
	wantContent(t, mustModel(t, quickClient(nil), testName).Path, []byte("model.gguf"))

	// A branch that is gone is no denial.
	server.Tag("org/name", "v1", old.Commit)
	tagged := Name{Repository: "org/name", Revision: "v1"}
	mustModel(t, quickClient(nil), tagged)
	server.Tag("org/name", "v1", "")
	_, err := quickClient(nil).Model(t.Context(), tagged)
	wantError(t, err, "no such revision")
}

func TestExpiredLoginStillReadsWhatIsPublic(t *testing.T) {
	server, content := oneFile(t)
	t.Setenv("HF_TOKEN", "hf_expired")
	var refused atomic.Int32
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") == "" {
			return false
		}
		refused.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	ctx, notices := listen(t)
	local, err := quickClient(nil).Model(ctx, testName)
	if err != nil || refused.Load() != 1 {
		t.Fatalf("%v, after %d refusals", err, refused.Load())
	}
	wantContent(t, local.Path, content)
	wantNotice(t, notices, "expired", "without it")
	_, err = quickClient(nil).Model(ctx, Name{Repository: "org/private"})
	wantError(t, err, "did not accept your token", "hf auth login")
}

func TestVariablesThatHoldTheClientBack(t *testing.T) {
	server, _ := oneFile(t)
	t.Setenv("TRANSFORMERS_OFFLINE", "1")
	_, err := quickClient(nil).Model(t.Context(), testName)
	wantError(t, err, "TRANSFORMERS_OFFLINE is set")
	if requests := server.Requests(); len(requests) > 0 {
		t.Errorf("the Hub got %v", requests)
	}

	t.Setenv("HF_HUB_OFFLINE", "0") // which wins
	t.Setenv("HF_TOKEN", "hf_right")
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
	server.Gate("org/name", "hf_right")
	_, err = quickClient(nil).Model(t.Context(), testName)
	wantError(t, err, "gated", "HF_HUB_DISABLE_IMPLICIT_TOKEN")
	for _, request := range server.Requests() {
		if request.Authorization != "" {
			t.Errorf("the token went with %+v", request)
		}
	}
}

func TestRangesAreBounded(t *testing.T) {
	server, content := oneFile(t)
	var served atomic.Int32
	onStorage(server, func(w http.ResponseWriter, r *http.Request) bool {
		var first, last int
		_, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last)
		switch {
		case err != nil || last-first >= 30_000:
			w.WriteHeader(http.StatusBadRequest)
		case served.Add(1) == 3: // the signature has expired
			w.WriteHeader(http.StatusForbidden)
		default:
			return false
		}
		return true
	})
	client := quickClient(nil)
	client.longest = 30_000
	wantContent(t, mustModel(t, client, testName).Path, content)
	resolved := 0
	for _, request := range server.Requests() {
		if strings.Contains(request.Path, "/resolve/") {
			resolved++
		}
	}
	if resolved != 2 || server.BytesSent() != 100_000 {
		t.Errorf("the Hub was asked %d times for the file, and %d bytes were sent", resolved, server.BytesSent())
	}
}

// Each wait here would last minutes, and is ended by the notice of it.
func TestNoWaitIsSilent(t *testing.T) {
	for want, trouble := range map[string]func(*testenv.Hub, *Client){
		"or set HF_TOKEN; trying again in 4m50s": func(server *testenv.Hub, _ *Client) {
			server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
				w.Header().Set("RateLimit", `"api";r=0;t=290`)
				w.WriteHeader(http.StatusTooManyRequests)
				return true
			})
		},
		"HTTP 502; trying again in 2m0s": func(server *testenv.Hub, client *Client) {
			client.backOff = 2 * time.Minute
			onStorage(server, func(w http.ResponseWriter, _ *http.Request) bool {
				w.Header().Set("RateLimit", `"resolvers";r=2999;t=290`)
				w.WriteHeader(http.StatusBadGateway)
				return true
			})
		},
		"is slow to answer": func(server *testenv.Hub, client *Client) {
			client.stall = 1200 * time.Millisecond
			onStorage(server, func(_ http.ResponseWriter, r *http.Request) bool {
				<-r.Context().Done()
				return true
			})
		},
		"waiting for another process, which is downloading model.gguf": func(server *testenv.Hub, client *Client) {
			local := mustModel(t, client, testName)
			blob := blobs(server)[0]
			lock, _, err := repository{client, ModelKind, "org/name"}.lock(t.Context(), "", filepath.Base(blob))
			if err != nil || os.Remove(local.Path) != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = lock.Close() })
		},
	} {
		server, _ := oneFile(t)
		client := quickClient(nil)
		trouble(server, client)
		ctx, cancel := context.WithCancel(t.Context())
		first := make(chan string, 1)
		_, err := client.Model(WithNotices(ctx, func(notice string) {
			if ctx.Err() == nil {
				first <- notice
			}
			cancel()
		}), testName)
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", want, err)
		} else if notice := <-first; !strings.Contains(notice, want) {
			t.Errorf("the notice is %q, want %q", notice, want)
		}
		cancel()
	}
}
