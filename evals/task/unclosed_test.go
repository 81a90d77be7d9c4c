package task

import (
	"slices"
	"testing"
)

func TestUnclosed(t *testing.T) {
	closed := Reply{Text: "5</think>6"}
	whole := Reply{Text: "<think>5</think>6"}
	bare := Reply{Text: "6"}
	cut := Reply{Text: "5", Truncated: true}
	for name, c := range map[string]struct {
		replies []Reply
		want    []int
	}{
		"the template opens it": {[]Reply{cut, closed, cut}, []int{0, 2}},
		"one is not flagged":    {[]Reply{closed, closed, bare}, []int{2}},
		"the model opens it":    {[]Reply{whole, cut}, nil},
		"a stray closing tag":   {[]Reply{closed, bare, cut}, nil},
		"nothing shows it":      {[]Reply{cut, cut}, nil},
	} {
		if got := Unclosed(c.replies); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
