package tokenizer

import (
	"strconv"
	"strings"
)

// spaceMark stands for a space in a SentencePiece-style vocabulary.
const spaceMark = "▁"

// vocabulary says what each id means, whichever container it came from.
type vocabulary struct {
	pieces  []string // the bytes of each id; "" for padding
	added   []addedToken
	isAdded map[int32]bool
}

// newVocabulary reads each id's spelling, "" for padding. The spellings of a byte-level vocabulary are in the
// byte alphabet, except for added tokens.
func newVocabulary(spellings []string, added []addedToken, byteLevel bool) *vocabulary {
	for len(spellings) > 0 && spellings[len(spellings)-1] == "" {
		spellings = spellings[:len(spellings)-1]
	}
	v := &vocabulary{pieces: make([]string, len(spellings)), added: added, isAdded: make(map[int32]bool, len(added))}
	for id, spelling := range spellings {
		if byteLevel {
			v.pieces[id] = readByteAlphabet(spelling)
		} else {
			v.pieces[id] = readSentencePiece(spelling)
		}
	}
	for _, token := range added {
		v.isAdded[token.id] = true
		if byteLevel {
			v.pieces[token.id] = token.text
		}
	}
	return v
}

func (v *vocabulary) piece(id int32) string {
	if id < 0 || int(id) >= len(v.pieces) {
		return ""
	}
	return v.pieces[id]
}

// meaning is the piece in a form that survives conversion to GGUF, which turns U+2581 in added tokens into spaces,
// and Kimi's unnamed control tokens into padding.
func (v *vocabulary) meaning(id int32) string {
	if strings.HasPrefix(v.pieces[id], "<|") && v.pieces[id] == reservedText(id) {
		return ""
	}
	if piece := v.pieces[id]; !strings.Contains(piece, spaceMark) || !v.isAdded[id] {
		return piece
	}
	return strings.ReplaceAll(v.pieces[id], spaceMark, " ")
}

// alphabetEnd is one past the last character of the byte alphabet.
const alphabetEnd = 0x144

// The byte alphabet of GPT-2 gives every byte a printable character. letterBytes is -1 outside it.
var byteLetters, letterBytes = func() (letters [256]rune, values [alphabetEnd]int16) {
	for i := range values {
		values[i] = -1
	}
	spare := rune(0x100)
	for b := range letters {
		letters[b] = rune(b)
		if b <= ' ' || (b >= 0x7F && b <= 0xA0) || b == 0xAD {
			letters[b] = spare
			spare++
		}
		values[letters[b]] = int16(b)
	}
	return letters, values
}()

func spellBytes(text string) string {
	var spelling strings.Builder
	spelling.Grow(2 * len(text))
	for i := range len(text) {
		spelling.WriteRune(byteLetters[text[i]])
	}
	return spelling.String()
}

// readByteAlphabet inverts spellBytes. A spelling with a character from outside the alphabet stands for itself.
func readByteAlphabet(spelling string) string {
	piece := make([]byte, 0, 64)
	for _, letter := range spelling {
		if letter >= alphabetEnd || letterBytes[letter] < 0 {
			return spelling
		}
		piece = append(piece, byte(letterBytes[letter]))
	}
	if len(piece) == len(spelling) {
		return spelling
	}
	return string(piece)
}

func readSentencePiece(spelling string) string {
	if len(spelling) == 6 && strings.HasPrefix(spelling, "<0x") && spelling[5] == '>' {
		if value, err := strconv.ParseUint(spelling[3:5], 16, 8); err == nil {
			return string([]byte{byte(value)})
		}
	}
	return strings.ReplaceAll(spelling, spaceMark, " ")
}
