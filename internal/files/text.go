package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotText is wrapped by CheckText's error for a binary file or another encoding.
var ErrNotText = errors.New("is not UTF-8 text")

// textDecoder drops a byte order mark, and decodes UTF-16 that has one. It passes other bytes on as they are.
func textDecoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// NewTextReader reads a file as UTF-8 with no byte order mark. Whether it is text at all is for CheckText to say.
func NewTextReader(content io.Reader) io.Reader { return transform.NewReader(content, textDecoder()) }

// DecodeText decodes and checks a file that is held whole. It returns the bytes beside any error of CheckText.
func DecodeText(content []byte) ([]byte, error) {
	text, _, _ := transform.Bytes(textDecoder(), content) // this decoder refuses nothing
	return text, CheckText(string(text), 1)
}

// ReadText is Read for a document, which it decodes and checks. Its errors name the file.
func ReadText(path string) ([]byte, error) {
	content, err := Read(path, DocumentLimit)
	return decodeRead(path, content, err)
}

// ReadTextFrom is ReadText for a file of a folder.
func ReadTextFrom(folder fs.FS, name string) ([]byte, error) {
	content, err := ReadFrom(folder, name, DocumentLimit)
	return decodeRead(name, content, err)
}

func decodeRead(name string, content []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	text, err := DecodeText(content)
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	return text, nil
}

// CheckText refuses other encodings, binary files, and what Git leaves for a file that it has not fetched. The text
// starts on the given line of its file, and the error is a predicate, for the file's name to precede.
func CheckText(text string, line int) error {
	if line == 1 && strings.HasPrefix(text, "version https://git-lfs") {
		return errors.New("is a Git LFS pointer, not the file itself; run `git lfs pull`")
	}
	// UTF-16 without a mark may well be valid UTF-8, but for the zero byte in each of its ASCII characters.
	offset := strings.IndexByte(text, 0)
	if offset < 0 {
		offset = FirstInvalidUTF8(text)
	}
	if offset < 0 {
		return nil
	}
	return fmt.Errorf("%w (byte 0x%02X on line %d); save it as UTF-8, or unpack it if it is an archive",
		ErrNotText, text[offset], line+strings.Count(text[:offset], "\n"))
}

// FirstInvalidUTF8 returns the offset of the first byte that is part of no character, or -1.
func FirstInvalidUTF8(text string) int {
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
