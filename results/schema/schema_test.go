package schema

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

func TestPublishedFilesAreCurrent(t *testing.T) {
	dir := filepath.Join(testenv.Root(t), "docs", "schemas")
	for _, document := range Documents {
		want, err := document.Published()
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(filepath.Join(dir, document.File())); !bytes.Equal(got, want) {
			t.Errorf("%s is out of date: run make generate-schemas", document.File())
		}
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != len(Documents) {
		t.Errorf("%s holds %v (%v), for %d documents", dir, entries, err, len(Documents))
	}
}

type ownForm struct{}

func (ownForm) MarshalJSON() ([]byte, error) { return []byte("1"), nil }

func TestTypesThatWouldBeMisdescribedAreRefused(t *testing.T) {
	type versioned[T any] struct {
		Version int `json:"format_version"`
		Value   T   `json:"value"`
	}
	for _, value := range []any{versioned[ownForm]{}, versioned[chan int]{}, struct{}{}} {
		if _, err := (Document{Type: reflect.TypeOf(value)}).Published(); err == nil {
			t.Errorf("%T was described", value)
		}
	}
}
