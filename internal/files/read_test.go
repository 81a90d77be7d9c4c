package files

import (
	"errors"
	"io/fs"
	"testing"
	"testing/fstest"
)

func TestLimit(t *testing.T) {
	// A pipe tells no size, and is refused for what comes out of it.
	folder := fstest.MapFS{"file": {Data: []byte("abcd")}, "pipe": {Data: []byte("abcd"), Mode: fs.ModeNamedPipe}}
	for name := range folder {
		if data, err := ReadFrom(folder, name, 4); string(data) != "abcd" || err != nil {
			t.Errorf("%s at its limit: got %q, %v", name, data, err)
		}
		if _, err := ReadFrom(folder, name, 3); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s beyond its limit: got %v", name, err)
		}
	}
	if _, err := ReadFrom(folder, "none", 4); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: got %v", err)
	}
}
