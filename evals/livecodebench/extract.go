package livecodebench

import (
	"regexp"
	"slices"
	"strings"
)

// block is the text after an opening fence.
type block struct {
	language string // in lower case
	indent   string // of the fence
	code     string
	closed   bool
}

func (b block) saysPython() bool  { return pythonName.MatchString(b.language) }
func (b block) seemsPython() bool { return b.language == "" && pythonLine.MatchString(b.code) }

func (b block) isOpenPython() bool { return !b.closed && (b.saysPython() || b.seemsPython()) }

var (
	// A fence begins its line, or ends one and has no more than a language after it.
	leadingFence  = regexp.MustCompile("^([ \t]*)`{3,}[ \t]*([^\\s`:{]*)[^`]*$")
	trailingFence = regexp.MustCompile("^([^`]*)`{3,}([A-Za-z][\\w+#]*)?\\s*$")
	pythonName    = regexp.MustCompile(`^(python|py|pypy)[\d.]*$`)
	// pythonLine is a line that neither prose nor a program's output is likely to hold.
	pythonLine = regexp.MustCompile(`(?m)^[ \t]*(import \w[\w., ]*(;|\s*$)|from [\w.]+ import |` +
		`def \w+\(|class \w+[:(]|print\(|[\w, ]+=.*\binput\()`)
	firstStatement = regexp.MustCompile(`^\w+(, ?\w+)* ?= ?\S|^(for|while|if) .*:$`)
)

// extract returns the program in an answer, or "".
func extract(answer string, truncated bool) string {
	before, blocks := split(answer)
	if truncated && (len(blocks) == 0 || blocks[len(blocks)-1].isOpenPython()) {
		return "" // the program that the model meant was cut off
	}
	for _, fits := range []func(block) bool{
		block.saysPython, block.seemsPython, func(b block) bool { return b.language == "" && b.closed },
	} {
		for _, b := range slices.Backward(blocks) {
			if fits(b) && trim(b.code) != "" {
				return strings.TrimRight(b.code, "\r\n")
			}
		}
	}
	// Without an opening fence, the text must begin as a program does.
	if len(blocks) == 0 || len(blocks) == 1 && !blocks[0].closed && blocks[0].language == "" {
		for line := range strings.Lines(before) {
			line = trim(line)
			if line != "" && line[0] != '#' {
				if pythonLine.MatchString(line) || firstStatement.MatchString(line) && pythonLine.MatchString(before) {
					return trim(before)
				}
				break
			}
		}
	}
	return ""
}

// split returns the text before the first fence, and the blocks.
func split(text string) (before string, blocks []block) {
	var current *block
	var lines strings.Builder
	flush := func() {
		if current != nil {
			current.code = lines.String()
			blocks = append(blocks, *current)
		} else if len(blocks) == 0 {
			before = lines.String()
		}
		lines.Reset()
	}
	for line := range strings.Lines(text) {
		var fence block
		if parts := leadingFence.FindStringSubmatch(line); parts != nil {
			fence = block{indent: parts[1], language: strings.ToLower(parts[2])}
		} else if parts := trailingFence.FindStringSubmatch(line); parts != nil {
			lines.WriteString(parts[1])
			fence = block{language: strings.ToLower(parts[2])}
		} else {
			if current != nil {
				line = strings.TrimPrefix(line, current.indent)
			}
			lines.WriteString(line)
			continue
		}
		// A fence that names Python opens a block even if the one before was left open.
		if current != nil && !fence.saysPython() {
			current.closed = true
			flush()
			current = nil
		} else {
			flush()
			current = &fence
		}
	}
	flush()
	return before, blocks
}
