package server

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/llm"
)

func TestHugeReplyIsRefusedUnread(t *testing.T) {
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(largestReply+1))
	}))
	defer mock.Close()
	_, err := Open(t.Context(), mock.URL, llm.Options{})
	if err == nil || !strings.Contains(err.Error(), "longer than 1024 MiB") {
		t.Errorf("got %v", err)
	}
}
