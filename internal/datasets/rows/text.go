package rows

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

// otherFormats are files that get given by mistake, by their first bytes.
var otherFormats = []struct{ start, advice string }{
	{"version https://git-lfs.github.com/spec/", "it is a Git LFS pointer, not the data; run `git lfs pull`"},
	{"PK\x03\x04", "it is a zip archive or a workbook; unpack it, or save the sheet as CSV UTF-8"},
	{"\xd0\xcf\x11\xe0", "it is an Office file; save it as CSV UTF-8 or plain text"},
	{"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"},
	{"\xfd7zXZ", "it is compressed with xz; unpack it first"},
	{"BZh91AY&SY", "it is compressed with bzip2; unpack it first"},
	{"7z\xbc\xaf", "it is a 7z archive; unpack it first"},
	{"ARROW1\x00", "it is an Arrow file; save the rows as Parquet or JSON Lines"},
	{"\xff\xff\xff\xff", "it is an Arrow file; save the rows as Parquet or JSON Lines"},
	{"\x80\x04\x95", "it is a pickle; save the rows as Parquet or JSON Lines"},
	{"\x80\x05\x95", "it is a pickle; save the rows as Parquet or JSON Lines"},
	{"%PDF-", "it is a PDF; extract its text first"},
	{"\xff\xfe\x00\x00", "it is UTF-32 text; save it as UTF-8"},
	{"\x00\x00\xfe\xff", "it is UTF-32 text; save it as UTF-8"},
}

// decodeText gives a text file's content as UTF-8 with no byte order mark. Line ends become LF only if all
// are CRLF: in a mixed file they are content.
func decodeText(data []byte) (string, error) {
	for _, format := range otherFormats {
		if bytes.HasPrefix(data, []byte(format.start)) {
			return "", errors.New(format.advice)
		}
	}
	if tarMark := data[min(len(data), 257):]; bytes.HasPrefix(tarMark, []byte("ustar")) && data[256] == 0 {
		return "", errors.New("it is a tar archive; unpack it first")
	}
	if order := utf16Order(data); order != nil {
		var err error
		if data, err = fromUTF16(data, order); err != nil {
			return "", err
		}
	}
	text := strings.TrimPrefix(string(data), byteOrderMark)
	if offset := strings.IndexByte(text, 0); offset >= 0 {
		return "", fmt.Errorf("it is a binary file (a zero byte on line %d); give text, JSON, CSV or Parquet", lineAt(text, offset))
	}
	if offset := invalidUTF8(text); offset >= 0 {
		return "", fmt.Errorf("line %d is not valid UTF-8 (byte 0x%02X); save the file as UTF-8", lineAt(text, offset), text[offset])
	}
	if strings.TrimSpace(text) == "" {
		return "", errors.New("it is empty")
	}
	if strings.Count(text, "\r\n") == strings.Count(text, "\n") {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	return text, nil
}

// invalidUTF8 returns the offset of the first byte that is part of no character, or -1.
func invalidUTF8(text string) int {
	if utf8.ValidString(text) { // far faster than the search
		return -1
	}
	for offset, character := range text {
		if character == utf8.RuneError && !strings.HasPrefix(text[offset:], "\uFFFD") {
			return offset
		}
	}
	return -1
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// utf16Order returns the byte order of UTF-16 data, or nil. Without a mark, it is known by nine in ten of
// its first characters being printable ASCII, or else as the only order that gives lines or words of another script.
func utf16Order(data []byte) binary.ByteOrder {
	head := data[:min(len(data), 512)&^1]
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		ascii := 0
		for i := 0; i < len(head); i += 2 {
			if unit := order.Uint16(head[i:]); unit >= ' ' && unit <= '~' || unit == '\n' || unit == '\r' || unit == '\t' {
				ascii++
			}
		}
		if len(head) > 0 && (order.Uint16(head) == 0xFEFF || 20*ascii >= 9*len(head)) {
			return order
		}
	}
	head = data[:min(len(data), 16<<10)&^1]
	switch little, big := separators(head, binary.LittleEndian), separators(head, binary.BigEndian); {
	case little == big || isUTF8WithZeros(head):
		return nil
	case little > big:
		return binary.LittleEndian
	}
	return binary.BigEndian
}

// separators counts the spaces and line feeds in UTF-16 text. It is 0 if there are units that text does not have.
func separators(head []byte, order binary.ByteOrder) (count int) {
	for i := 0; i < len(head); i += 2 {
		switch unit := rune(order.Uint16(head[i:])); {
		case unit == ' ' || unit == '\n':
			count++
		case !unicode.IsGraphic(unit) && !unicode.IsSpace(unit) && !unicode.In(unit, unicode.Cf, unicode.Cs):
			return 0
		}
	}
	return count
}

// isUTF8WithZeros recognises text with stray zero bytes, whose pairs of letters would pass for Chinese in UTF-16.
func isUTF8WithZeros(head []byte) bool {
	offset := invalidUTF8(string(head))
	return (offset < 0 || offset > len(head)-utf8.UTFMax && !utf8.FullRune(head[offset:])) &&
		!bytes.ContainsFunc(head, func(character rune) bool { return character != 0 && character < ' ' && !unicode.IsSpace(character) })
}

// fromUTF16 refuses damage, where the usual decoders would put U+FFFD into the text.
func fromUTF16(data []byte, order binary.ByteOrder) ([]byte, error) {
	decoded := make([]byte, 0, len(data))
	for len(data) >= 2 {
		character, width := rune(order.Uint16(data)), 2
		if utf16.IsSurrogate(character) {
			if len(data) < 4 {
				break
			}
			if character, width = utf16.DecodeRune(character, rune(order.Uint16(data[2:]))), 4; character == utf8.RuneError {
				break
			}
		}
		decoded, data = utf8.AppendRune(decoded, character), data[width:]
	}
	if len(data) > 0 {
		return nil, fmt.Errorf("line %d is cut off or not valid UTF-16; save the file as UTF-8", lineAt(string(decoded), len(decoded)))
	}
	return decoded, nil
}
