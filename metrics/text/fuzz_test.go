package text

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/moeval/moeval/internal/testenv"
)

func FuzzJieba(f *testing.F) {
	f.Add("渡船 3 n\n九点 2 m\n", "P={'B': -0.26,\n 'E': -3.14e+100, 'M': -3.14e+100, 'S': -1.46}",
		"P={'B': {'E': -0.51, 'M': -0.91}, 'E': {'B': -0.58, 'S': -0.8}, 'M': {'E': -0.33, 'M': -1.2}, 'S': {'B': "+
			"-0.72, 'S': -0.66}}",
		`P={'B': {'\u6e21': -3.6}, 'E': {'\u8239': -5.1}, 'M': {'\u4e5d': -6.0}, 'S': {'\u5f00': -4.9}}`,
		"渡船九点开走, at 9.5%")
	f.Fuzz(func(t *testing.T, dictionary, start, transitions, emissions, text string) {
		testenv.Bound(t)
		s, err := NewSegmenter(reader(map[string]string{
			"dict.txt": dictionary, "finalseg/prob_start.py": start, "finalseg/prob_trans.py": transitions,
			"finalseg/prob_emit.py": emissions,
		}))
		if err != nil {
			return
		}
		if words := s.Cut(text); utf8.ValidString(text) && strings.Join(words, "") != text {
			t.Errorf("%q is cut into %q", text, words)
		}
	})
}
