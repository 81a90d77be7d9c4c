package saving

import (
	"bytes"
	"encoding/gob"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

type token struct {
	KLD  float64 `saved:"KLD"`
	Rank int32   `saved:"Rank"`
}

type measurement struct {
	Tokens []token             `saved:"Tokens"`
	Worst  *token              `saved:"Worst"`
	ByName map[string][2]token `saved:"ByName"`
}

func (m *measurement) Lists() []any { return []any{&m.Tokens} }

// position and findings are token and measurement with other names, in another order, and with more that is not saved.
type position struct {
	Place      int32   `saved:"Rank"`
	note       string  `saved:"-"`
	Divergence float64 `saved:"KLD"`
}

type findings struct {
	Named     map[string][2]position `saved:"ByName"`
	Decode    func()                 `saved:"-"`
	Positions []position             `saved:"Tokens"`
	Tokens    *position              `saved:"Worst"`
}

func (f *findings) Lists() []any { return []any{&f.Positions} }

func TestAFileOutlastsARenaming(t *testing.T) {
	path := filepath.Join(t.TempDir(), "saved")
	written := measurement{[]token{{0.5, 1}, {0.25, 2}}, &token{3, 4}, map[string][2]token{"a": {{5, 6}, {7, 8}}}}
	if err := Write(path, false, &written); err != nil {
		t.Fatal(err)
	}
	want := findings{
		Positions: []position{{1, "", 0.5}, {2, "", 0.25}},
		Tokens:    &position{4, "", 3},
		Named:     map[string][2]position{"a": {{6, "", 5}, {8, "", 7}}},
	}
	var got findings
	if err := Read(path, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and the error %v, want %+v", got, err, want)
	}
}

func TestAFileIsPlainGobUnderTheSavedNames(t *testing.T) {
	path := filepath.Join(t.TempDir(), "saved")
	if err := Write(path, false, position{Place: 2, note: "unsaved", Divergence: 0.5}); err != nil {
		t.Fatal(err)
	}
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var got token
	if err := gob.NewDecoder(bytes.NewReader(file[len(mark)+1:])).Decode(&got); err != nil || got != (token{0.5, 2}) {
		t.Errorf("got %+v and the error %v", got, err)
	}
	if bytes.Contains(file, []byte("Divergence")) || bytes.Contains(file, []byte("unsaved")) {
		t.Errorf("the file holds a Go name, or what is not to be saved: %q", file)
	}
}

func TestAFieldWithoutASavedNameIsAnError(t *testing.T) {
	type forgetful struct {
		Kept  int `saved:"Kept"`
		added int
	}
	err := Write(filepath.Join(t.TempDir(), "saved"), false, []forgetful{{1, 2}})
	if err == nil || !strings.Contains(err.Error(), "forgetful.added") {
		t.Errorf("got the error %v", err)
	}
}

func TestAKeyTakesNoGoNames(t *testing.T) {
	type id int32
	for _, part := range []any{token{}, &token{}, []token{}, []id{}, map[string]int{}} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("a %T was taken", part)
				}
			}()
			Key(part)
		}()
	}
}
