package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/moeval/moeval/internal/files"
)

const (
	byteOrderMark = "\uFEFF"
	// blockBytes is how much is read at a time.
	blockBytes = 64 << 10
)

// decoder gives a text file's content as UTF-8 with no byte order mark, in blocks of whole characters.
type decoder struct {
	content io.Reader
	buffer  []byte
	carried int // bytes at the start of buffer, which the last block left
	line    int // on which the next block starts
	size    int64
	err     error // that follows the last block
}

func newDecoder(content io.Reader) *decoder {
	return &decoder{content: files.NewTextReader(content), buffer: make([]byte, blockBytes), line: 1}
}

// next returns a block that is not empty, or an error, which at the end is io.EOF. No block ends inside a CRLF.
func (d *decoder) next() (string, error) {
	if d.err != nil {
		return "", d.err
	}
	length := d.carried
	for length < len(d.buffer) && d.err == nil {
		var count int
		count, d.err = d.content.Read(d.buffer[length:])
		length += count
	}
	end := length
	if !errors.Is(d.err, io.EOF) {
		end = wholeCharacters(d.buffer[:length])
		end = len(bytes.TrimSuffix(d.buffer[:end], []byte("\r")))
	}
	block := string(d.buffer[:end])
	d.carried = copy(d.buffer, d.buffer[end:length])
	if err := d.check(block); err != nil {
		d.err = err
		return "", err
	}
	if block == "" {
		return "", d.err
	}
	return block, nil
}

// wholeCharacters returns the length of some UTF-8 less any character that is cut off at its end.
func wholeCharacters(text []byte) int {
	for start := len(text) - 1; start >= max(len(text)-utf8.UTFMax, 0); start-- {
		if utf8.RuneStart(text[start]) && !utf8.FullRune(text[start:]) {
			return start
		}
	}
	return len(text)
}

func (d *decoder) check(block string) error {
	if err := files.CheckText(block, d.line); err != nil {
		return fmt.Errorf("it %w", err)
	}
	d.line += strings.Count(block, "\n")
	d.size += int64(len(block))
	if d.size > maxStreamBytes {
		return tooLarge(maxStreamBytes)
	}
	return nil
}

// cursor is a place in a text that comes in blocks.
type cursor struct {
	rest   string                 // of the block in hand
	blocks func() (string, error) // gives those that follow
	err    error                  // that blocks has given
	line   int
	offset int64
}

func newCursor(head string, blocks func() (string, error)) *cursor {
	return &cursor{rest: head, blocks: blocks, line: 1}
}

func cursorOn(text string) *cursor {
	return newCursor(text, func() (string, error) { return "", io.EOF })
}

// more reports whether there is text in rest, after taking the next block if need be.
func (c *cursor) more() bool {
	for c.rest == "" && c.err == nil {
		c.rest, c.err = c.blocks()
	}
	return c.rest != ""
}

// failure is the error, if any, that kept the cursor from the end of its text.
func (c *cursor) failure() error {
	if errors.Is(c.err, io.EOF) {
		return nil
	}
	return c.err
}

// take moves on by some bytes of rest, and returns them.
func (c *cursor) take(length int) string {
	taken := c.rest[:length]
	c.rest, c.offset, c.line = c.rest[length:], c.offset+int64(length), c.line+strings.Count(taken, "\n")
	return taken
}

// skip passes over any of some characters.
func (c *cursor) skip(characters string) {
	for c.more() {
		c.take(len(c.rest) - len(strings.TrimLeft(c.rest, characters)))
		if c.rest != "" {
			return
		}
	}
}

// accept moves on if a character comes next.
func (c *cursor) accept(character byte) bool {
	found := c.more() && c.rest[0] == character
	if found {
		c.take(1)
	}
	return found
}

// converted gives the text, of which nothing has been taken, with each block passed through convert.
func (c *cursor) converted(convert func(block string) string) *cursor {
	return newCursor(convert(c.rest), func() (string, error) {
		block, err := c.blocks()
		return convert(block), err
	})
}

// lines returns the text, with LF for CRLF if every line ends so. In a mixed text, line ends are content.
func (s *Stream) lines() *cursor {
	var decided, windows bool
	return newCursor(s.head, s.decoder.next).converted(func(block string) string {
		if !decided && strings.Contains(block, "\n") {
			decided = true
			windows = !hasBareLF(block) && (!s.cut || s.source.allCRLF())
		}
		if windows {
			return strings.ReplaceAll(block, "\r\n", "\n")
		}
		return block
	})
}

func hasBareLF(text string) bool { return strings.Count(text, "\r\n") != strings.Count(text, "\n") }

// allCRLF looks through a file, as far as it is readable. A pipe cannot be looked through, and is taken to go on as it
// began.
func (s source) allCRLF() bool {
	if s.whole == nil {
		return true
	}
	content, _, err := unpacked(io.NewSectionReader(s.whole, 0, s.whole.Size()))
	if err != nil {
		return true
	}
	for text := newDecoder(content); text.size < maxBytes; {
		block, err := text.next()
		if err != nil || hasBareLF(block) {
			return err != nil
		}
	}
	return true
}
