package hub

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func streamingClient() *Client {
	client := quickClient(nil)
	client.streamBytes = 7000
	return client
}

func TestADownloadHasSeveralRequestsInFlight(t *testing.T) {
	server, content := oneFile(t)
	var waiting atomic.Int32
	together := make(chan struct{})
	onStorage(server, func(_ http.ResponseWriter, r *http.Request) bool {
		// None of the ranges that follow the first is answered before all streams have asked.
		for stream := range streams {
			if !strings.HasPrefix(r.Header.Get("Range"), fmt.Sprintf("bytes=%d-", 7000*(1+stream))) {
				continue
			}
			if waiting.Add(1) == streams {
				close(together)
			}
			select {
			case <-together:
			case <-time.After(20 * time.Second):
				t.Errorf("only %d requests were in flight", waiting.Load())
			}
		}
		return false
	})
	server.Drop(5, 3000)
	wantContent(t, mustModel(t, streamingClient(), testName).Path, content)
	if server.BytesSent() != int64(len(content)) {
		t.Errorf("%d bytes were sent", server.BytesSent())
	}
}

func TestAFailedStreamLeavesTheFilesBeginning(t *testing.T) {
	server, content := oneFile(t)
	onStorage(server, func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasPrefix(r.Header.Get("Range"), "bytes=28000-") {
			return false
		}
		w.WriteHeader(http.StatusInternalServerError)
		return true
	})
	if _, err := streamingClient().Model(t.Context(), testName); err == nil || len(blobs(server)) != 1 {
		t.Fatalf("error %v, blobs %v", err, blobs(server))
	}
	if kept, err := os.ReadFile(blobs(server)[0]); err != nil || string(kept) != string(content[:28000]) {
		t.Errorf("%d bytes were kept: %v", len(kept), err)
	}
	onStorage(server, func(http.ResponseWriter, *http.Request) bool { return false })
	wantContent(t, mustModel(t, streamingClient(), testName).Path, content)
}

func TestAServerThatIgnoresRangesGetsOneStream(t *testing.T) {
	server, content := oneFile(t)
	var calls atomic.Int32
	onStorage(server, func(w http.ResponseWriter, _ *http.Request) bool {
		calls.Add(1)
		_, _ = w.Write(content)
		return true
	})
	wantContent(t, mustModel(t, streamingClient(), testName).Path, content)
	if calls.Load() != 2 {
		t.Errorf("it was asked %d times", calls.Load())
	}
}
