package livecodebench

import (
	"strings"
	"testing"
)

func TestExtract(t *testing.T) {
	for _, c := range []struct {
		name, reply, want string
		truncated         bool
	}{
		{"output after the program", "@python\nprint(6)\n@\nIt prints:\n@\n6\n@", "print(6)", false},
		{"untagged, output after", "@\nprint(6)\n@\nIt prints:\n@\n6\n@", "print(6)", false},
		{"other languages after", "@Python3\nx = 6\n@\n@bash\npython a.py\n@\n@text\nprint(7)\n@", "x = 6", false},
		{"the last of two", "@python\nprint(1)\n@\nBetter:\n@py\nprint(2)\n@", "print(2)", false},
		{"only another language", "@cpp\nint main() {}\n@", "", false},
		{"only a closing fence", "print(8)\n@", "print(8)", false},
		{"only a closing fence, then prose", "n = 8\nprint(n)\n@\nThat is all.", "n = 8\nprint(n)", false},
		{"only an opening fence", "Here:\n@python\nprint(8)\n", "print(8)", false},
		{"left open, then another", "@python\nprint(1)\n@python\nprint(2)\n@", "print(2)", false},
		{"doubled fences", "@python\n@python\nprint(2)\n@\n@", "print(2)", false},
		{"no fence", "# solve\nimport sys\nprint(8)\n", "# solve\nimport sys\nprint(8)", false},
		{"prose", "I would use\nprint(8)", "", false},
		{"empty", "@python\n@", "", false},
		{"in a list", "1. Code:\n   @python\n   if x:\n       print(1)\n   @", "if x:\n    print(1)", false},
		{"fences share lines", "Here: @python\nprint(1)@", "print(1)", false},
		{"CRLF", "@python\r\nx = 1\r\nprint(x)\r\n@\r\n", "x = 1\r\nprint(x)", false},
		{"backticks in a string", "@python\nprint('@')\n@", "print('@')", false},
		{"fence named in prose", "Use @python fences.\n@python\nprint(1)\n@", "print(1)", false},
		{"cut off in the program", "@python\nprint(1)\n@\nNo:\n@python\nprint(2)", "", true},
		{"cut off in an untagged program", "@\nprint(1)\n@\nNo:\n@\nprint(2)", "", true},
		{"cut off without a fence", "print(1)", "", true},
		{"cut off in the output", "@python\nprint(1)\n@\n@\n1", "print(1)", true},
	} {
		fence := strings.NewReplacer("@", "```").Replace
		if got := extract(fence(c.reply), c.truncated); got != fence(c.want) {
			t.Errorf("%s: %q", c.name, got)
		}
	}
}
