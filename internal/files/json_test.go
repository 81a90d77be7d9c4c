package files

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestTooLargeAFileIsNotReadInPart(t *testing.T) {
	defer func(original int64) { largest = original }(largest)
	largest = 4
	path := filepath.Join(t.TempDir(), "a.json")
	for content, refused := range map[string]bool{"1234": false, "12345": true} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := ReadJSON(path)
		if errors.Is(err, ErrTooLarge) != refused || !refused && string(got) != content {
			t.Errorf("%s gives %s, error %v", content, got, err)
		}
	}
}
