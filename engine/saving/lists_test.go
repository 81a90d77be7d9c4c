package saving

import (
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

// unlisted is saved in one piece, as version 1 has every value.
type unlisted struct {
	Name    string    `saved:"Name"`
	Numbers []float64 `saved:"Numbers"`
	Rows    [][]int32 `saved:"Rows"`
	Empty   []string  `saved:"Empty"`
}

type listed unlisted

func (l *listed) Lists() []any { return []any{&l.Numbers, &l.Rows, &l.Empty} }

func TestListsAreReadFromEitherVersion(t *testing.T) {
	build := func() listed { // each list ends within a batch
		rows := slices.Repeat([][]int32{{1}, {2, 3}, {4}}, 7)
		return listed{Name: "a", Numbers: slices.Repeat([]float64{0.5, 0, -2}, 3000), Rows: rows}
	}
	inBatches := build()
	for version, value := range map[int]any{1: unlisted(build()), 2: &inBatches} {
		path := filepath.Join(t.TempDir(), "saved")
		if err := Write(path, false, value, []byte("raw")); err != nil {
			t.Fatal(err)
		}
		var got listed
		block := make([]byte, 3)
		if err := Read(path, &got, block); err != nil || !reflect.DeepEqual(got, build()) || string(block) != "raw" {
			t.Errorf("version %d reads as another value, with the block %q and the error %v", version, block, err)
		}
	}
	if !reflect.DeepEqual(inBatches, build()) {
		t.Error("saving changed the value")
	}
}
