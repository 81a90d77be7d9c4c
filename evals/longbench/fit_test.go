package longbench

import (
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/llm"
)

// byteTokens has a token for each byte, and the special token <s>.
type byteTokens struct {
	llm.Tokenizer
	prefix string // put before every text
}

const specialID = 256

func (b byteTokens) EncodePlain(text string) (ids []int32, _ error) {
	for _, value := range []byte(b.prefix + text) {
		ids = append(ids, int32(value))
	}
	return ids, nil
}

func (b byteTokens) Encode(text string) ([]int32, error) {
	ids, err := b.EncodePlain(strings.ReplaceAll(text, "<s>", "\x00"))
	for i, id := range ids {
		if id == 0 {
			ids[i] = specialID
		}
	}
	return ids, err
}

func (byteTokens) Piece(id int32) []byte {
	if id == specialID {
		return []byte("<s>")
	}
	return []byte{byte(id)}
}

func (b byteTokens) Decode(ids []int32) (text string) {
	for _, id := range ids {
		text += string(b.Piece(id))
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func TestFit(t *testing.T) {
	plain := func(context string) row { return with(v1("qasper", "x"), "context", context) }
	for _, c := range []struct {
		name, prefix string
		row          row
		limit        int
		want         string
	}{
		{"v1 keeps the start and the question", "", plain("abcdefghijkl"), 7, "abcjkl"},
		{"v2 gives the odd token to the end", "", v2("abcdefghijk", "l"), 7, "abcijkl"},
		{"a prompt that fits is untouched", "", plain("ab<s>cd"), 5, "ab<s>cd"},
		{"special tokens are dropped", "", plain("a<s>bcdefgh<s>"), 6, "abgh"},
		{"v2 joins before it decodes", "", v2("abé12345", "ñyz"), 6, "abñyz"},
		{"v1 decodes apart, and gives way to the replacement characters", "", plain("abé12345ñyz"), 6, "abyz"},
		{"each half loses SentencePiece's space", " ", plain("ab cd ef gh"), 6, "abgh"},
	} {
		set := setOf(t, "{context}", c.row)
		whole := set.Items()[0].Prompt.Messages[0].Content
		truncated, err := set.Fit(byteTokens{prefix: c.prefix}, c.limit)
		if got := set.Items()[0].Prompt.Messages[0].Content; err != nil || got != c.want ||
			truncated[0] != (got != whole) {
			t.Errorf("%s: got %q, %v, %v; want %q", c.name, got, truncated, err, c.want)
		}
		if _, err := set.Fit(byteTokens{}, 100); err != nil || set.Items()[0].Prompt.Messages[0].Content != whole {
			t.Errorf("%s: a larger limit does not bring the prompt back (%v)", c.name, err)
		}
	}
	if _, err := setOf(t, "{context}", plain("abc")).Fit(byteTokens{}, -5); err == nil ||
		!strings.Contains(err.Error(), "--ctx") {
		t.Errorf("with no room: %v", err)
	}
}

// The expected text is that of Python's bytes.decode with errors="replace".
func TestDecodeMarksEachBrokenCharacter(t *testing.T) {
	c := cutter{Tokenizer: byteTokens{}, special: map[int32]bool{}}
	ids, _ := c.EncodePlain("\xb1\xb1a\xe5\xb1\uFFFD\xf0\x9f\x99")
	if got, want := c.decode(ids), "\uFFFD\uFFFDa\uFFFD\uFFFD\uFFFD"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
