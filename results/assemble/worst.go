package assemble

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/moeval/moeval/results"
)

const (
	worstCount    = 10
	contextTokens = 24
)

// worstTokens lists the largest divergences, earlier tokens first among equals. A KLD of zero is never listed.
func worstTokens(in Input) []results.WorstToken {
	var worst []results.Token
	for _, token := range in.Tokens {
		place := len(worst)
		for place > 0 && worst[place-1].KLD < token.KLD {
			place--
		}
		if token.KLD > 0 && place < worstCount {
			worst = slices.Insert(worst, place, token)
			worst = worst[:min(len(worst), worstCount)]
		}
	}
	text := func(ids ...int32) string { return showBytes(in.Decode(ids)) }
	listed := make([]results.WorstToken, len(worst))
	for i, token := range worst {
		before := in.Sequences[token.Sequence].IDs[:token.Position]
		listed[i] = results.WorstToken{
			Sequence:     int(token.Sequence),
			Position:     int(token.Position),
			Domain:       token.Domain,
			KLD:          token.KLD,
			Context:      text(before[max(0, len(before)-contextTokens):]...),
			Token:        text(token.Token),
			RefTop1:      text(token.RefTop1),
			CoderTop1:    text(token.CoderTop1),
			RefLogProb:   token.RefLogProb,
			CoderLogProb: token.CoderLogProb,
		}
	}
	return listed
}

// showBytes spells out the parts of characters that byte-level tokens hold, which JSON cannot carry.
func showBytes(text string) string {
	var out strings.Builder
	for text != "" {
		character, size := utf8.DecodeRuneInString(text)
		if character == utf8.RuneError && size == 1 {
			fmt.Fprintf(&out, "<0x%02X>", text[0])
		} else {
			out.WriteRune(character)
		}
		text = text[size:]
	}
	return out.String()
}
