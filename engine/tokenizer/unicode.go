package tokenizer

import (
	_ "embed"
	"encoding/json"
	"sort"
	"sync"
	"unicode"
)

//go:embed unicode.json
var unicodeJSON []byte

// libraryTables holds the characters on which the `tokenizers` library's Unicode tables and Go's disagree.
// tools/tokenizer_unicode.py writes them.
type libraryTables struct {
	// Newer lists, by two-letter category or script, the recent characters that the library's patterns know.
	Newer       map[string]runeRanges `json:"newer"`
	NewerDigits runeRanges            `json:"newer_digits"`
	NewerLower  map[rune]rune         `json:"newer_lower"`
	// Punctuation is the whole set that the Punctuation pre-tokenizer splits at.
	Punctuation runeRanges `json:"punctuation"`
	// Inert characters are younger than the library's normalisation tables, so NFC and its kin leave them alone.
	Inert runeRanges `json:"inert"`
}

var library = sync.OnceValue(func() *libraryTables {
	var tables libraryTables
	if err := json.Unmarshal(unicodeJSON, &tables); err != nil {
		panic("embedded unicode.json: " + err.Error())
	}
	return &tables
})

// runeRanges is a sorted list of inclusive ranges.
type runeRanges [][2]rune

func (ranges runeRanges) contains(character rune) bool {
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i][1] >= character })
	return i < len(ranges) && ranges[i][0] <= character
}

func isDigit(character rune) bool {
	if character < 0x80 {
		return '0' <= character && character <= '9'
	}
	return unicode.IsNumber(character) || library().NewerDigits.contains(character)
}

func isPunctuation(character rune) bool { return library().Punctuation.contains(character) }

// isWordCharacter is Unicode's \w.
func isWordCharacter(character rune) bool {
	for category, ranges := range library().Newer {
		if (category[0] == 'L' || category[0] == 'M' || category == "Nd") && ranges.contains(character) {
			return true
		}
	}
	return unicode.In(character,
		unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
}
