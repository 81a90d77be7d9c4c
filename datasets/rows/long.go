package rows

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Pieces is a text in pieces of whole characters. An error is the last thing that it yields.
type Pieces = iter.Seq2[string, error]

// Text is a string that may be too long to hold. It then lies in its data file, or in a temporary one.
type Text struct {
	held string

	path         string // of the data file
	spool        *spool // in its place
	offset, size int64
	escaped      bool   // as inside a JSON string
	checksum     uint32 // of those bytes
	place        string // the file and the row, for messages
}

// ErrChanged is wrapped by the error of a Text whose file is no longer as it was.
var ErrChanged = errors.New("the file has changed since it was read; run again")

// TextOf holds a string.
func TextOf(text string) Text { return Text{held: text} }

func (t Text) onDisk() bool { return t.path != "" || t.spool != nil }

// Size is at least the number of its bytes, and 0 only if it is empty.
func (t Text) Size() int64 { return int64(len(t.held)) + t.size }

// Load returns all of it.
func (t Text) Load() (string, error) {
	if !t.onDisk() {
		return t.held, nil
	}
	return Join(t.Pieces(), t.size)
}

// Join makes one string of pieces that come to about size bytes.
func Join(pieces Pieces, size int64) (string, error) {
	var text strings.Builder
	text.Grow(int(size))
	if err := Copy(&text, pieces); err != nil {
		return "", err
	}
	return text.String(), nil
}

// Copy writes a text's pieces, up to the first error.
func Copy(target io.Writer, pieces Pieces) error {
	for piece, err := range pieces {
		if err == nil {
			_, err = io.WriteString(target, piece)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Pieces reads it. That may be done again, and by several goroutines.
func (t Text) Pieces() Pieces {
	return func(yield func(string, error) bool) {
		if t.onDisk() {
			if err := t.read(func(piece string) bool { return yield(piece, nil) }); err != nil {
				yield("", fmt.Errorf("%s: %w", t.place, err))
			}
			return
		}
		for rest := t.held; rest != ""; {
			end := min(len(rest), blockBytes)
			for end < len(rest) && rest[end]&0xC0 == 0x80 { // inside a character
				end++
			}
			if !yield(rest[:end], nil) {
				return
			}
			rest = rest[end:]
		}
	}
}

func (t Text) read(visit func(piece string) bool) (err error) {
	var file *os.File
	if t.spool != nil {
		file = t.spool.file
		defer runtime.KeepAlive(t.spool)
	} else {
		file, err = os.Open(t.path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
	}
	buffer, checksum := make([]byte, min(blockBytes, t.size)), uint32(0)
	for done := int64(0); done < t.size; {
		block := buffer[:min(int64(len(buffer)), t.size-done)]
		if _, err := file.ReadAt(block, t.offset+done); errors.Is(err, io.EOF) {
			return ErrChanged
		} else if err != nil {
			return err
		}
		last := done+int64(len(block)) == t.size
		if !last {
			block = block[:wholeCharacters(block)]
		}
		piece := string(block)
		if t.escaped && !last {
			piece = piece[:wholeEscapes(piece)]
		}
		checksum, done = crc32.Update(checksum, crc32.IEEETable, block[:len(piece)]), done+int64(len(piece))
		if last && checksum != t.checksum {
			return ErrChanged
		}
		if t.escaped && strings.Contains(piece, `\`) {
			piece, err = unescape(piece)
			if err != nil {
				return err
			}
		}
		if !visit(piece) {
			return nil
		}
	}
	return nil
}

// wholeEscapes returns the length of the start of a JSON string's content, less an escape that may be cut off.
func wholeEscapes(text string) int {
	const unit = len(`\u0000`)
	for at := 0; ; {
		next := strings.IndexByte(text[at:], '\\')
		if next < 0 {
			return len(text)
		}
		at += next
		if len(text)-at < 2*unit {
			return at
		}
		if first := escapedUnit(text[at:]); utf16.IsSurrogate(first) {
			at += unit // its second half is passed over with it
		}
		at += 2
	}
}

func unescape(content string) (string, error) {
	value, err := parseJSON(`"`+content+`"`, 1)
	text, isText := value.(string)
	if err != nil || !isText {
		return "", errors.New("a long string in it has a broken escape, or half a character; mend or remove the row")
	}
	return text, nil
}

// Trimmed leaves out the white space at both ends of a text.
func Trimmed(pieces Pieces) Pieces {
	return func(yield func(string, error) bool) {
		begun := false
		var spaces []string // that may turn out to be the end
		for piece, err := range pieces {
			if err != nil {
				yield("", err)
				return
			}
			if !begun {
				piece = strings.TrimLeftFunc(piece, unicode.IsSpace)
				begun = piece != ""
			}
			body := strings.TrimRightFunc(piece, unicode.IsSpace)
			if body != "" {
				for _, ready := range append(spaces, body) {
					if !yield(ready, nil) {
						return
					}
				}
				spaces = nil
			}
			if len(body) < len(piece) {
				spaces = append(spaces, piece[len(body):])
			}
		}
	}
}

// spool is a temporary file, which is made when it is first written to, and goes when nothing refers to it.
type spool struct {
	file *os.File
	size int64
}

func (s *spool) Write(content []byte) (count int, err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "moeval-data-")
		if err == nil && os.Remove(s.file.Name()) != nil { // Windows cannot remove an open file
			runtime.AddCleanup(s, func(file *os.File) { _, _ = file.Close(), os.Remove(file.Name()) }, s.file)
		}
	}
	if err == nil {
		count, err = s.file.WriteAt(content, s.size)
		s.size += int64(count)
	}
	if err != nil {
		return count, fmt.Errorf("cannot keep a part of it in a temporary file: %w; set TMPDIR", err)
	}
	return count, nil
}

// extend adds to a Text that ends where its spool does, or that lies in place.
func (t *Text) extend(piece string) error {
	content := []byte(piece)
	t.size, t.checksum = t.size+int64(len(piece)), crc32.Update(t.checksum, crc32.IEEETable, content)
	if t.spool == nil {
		return nil
	}
	_, err := t.spool.Write(content)
	return err
}

// Shelf keeps texts within reach after their Stream has moved on, in little memory. Its zero value is empty.
type Shelf struct {
	held  int64
	spool *spool
}

// shelfBytes is the memory that a Shelf fills before it turns to a temporary file. Tests lower it.
var shelfBytes int64 = 8 << 20

// Keep returns a text that stays readable. place names its row in messages.
func (s *Shelf) Keep(text Text, place string) (Text, error) {
	if text.path != "" {
		return text, nil
	}
	if text.Size() == 0 || s.held+text.Size() <= shelfBytes {
		s.held += text.Size()
		whole, err := text.Load()
		return TextOf(whole), err
	}
	if s.spool == nil {
		s.spool = new(spool)
	}
	kept := Text{spool: s.spool, offset: s.spool.size, place: place}
	for piece, err := range text.Pieces() {
		if err == nil {
			err = kept.extend(piece)
		}
		if err != nil {
			return Text{}, err
		}
	}
	return kept, nil
}
