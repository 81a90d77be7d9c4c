package files

import (
	"strings"
	"testing"
)

func TestParts(t *testing.T) {
	const ten = "m.gguf.part01of10 m.gguf.part02of10 m.gguf.part03of10 m.gguf.part04of10 m.gguf.part05of10 " +
		"m.gguf.part06of10 m.gguf.part07of10 m.gguf.part08of10 m.gguf.part09of10 m.gguf.part10of10"
	for _, c := range []struct{ name, present, want string }{
		{"m.gguf", "m.gguf m.gguf.part1of2 m.gguf.part2of2", "m.gguf"},
		{"m.gguf", "other.gguf.part1of2", "m.gguf"},
		{"m.gguf", "m.gguf.part2of2", "m.gguf.part1of2 m.gguf.part2of2"},
		{"m.gguf.part2of3", "m.gguf m.gguf.part2of3", "m.gguf.part1of3 m.gguf.part2of3 m.gguf.part3of3"},
		{"m.gguf.part10of10", ten, ten},
		{"m.gguf-split-c", "m.gguf-split-a m.gguf-split-c", "m.gguf-split-a m.gguf-split-b m.gguf-split-c"},
		{"m.gguf", "m.gguf-split-a", "m.gguf-split-a m.gguf-split-b"},
	} {
		if got := strings.Join(CutParts(c.name, strings.Fields(c.present)), " "); got != c.want {
			t.Errorf("%s among %s: got %s, want %s", c.name, c.present, got, c.want)
		}
	}
}
