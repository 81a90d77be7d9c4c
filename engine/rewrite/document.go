package rewrite

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
)

// document is JSON text with edits, outside of which every byte stays.
type document struct {
	text  []byte
	edits []edit
}

type edit struct {
	from, to int
	text     string
}

// node is a value, and where it stands.
type node struct {
	key      string // of an object's member
	value    any    // a string, float64, bool or nil, or the json.Delim that opens it
	children []*node
	// The key is text[first:keyEnd], which is empty outside an object, and the value text[start:end].
	first, keyEnd, start, end int
}

// maxNesting guards the stack, as the decoder sets no limit when it is asked for tokens.
const maxNesting = 64

func parse(text []byte) (*document, *node, error) {
	decoder := json.NewDecoder(bytes.NewReader(files.WithoutInfinity(text)))
	position := func() int { return int(decoder.InputOffset()) }
	next := func() int { return len(text) - len(bytes.TrimLeft(text[position():], " \t\r\n,:")) }
	var read func(keyed bool, depth int) (*node, error)
	read = func(keyed bool, depth int) (n *node, err error) {
		if depth > maxNesting {
			return nil, fmt.Errorf("it is nested more than %d deep, which is the limit", maxNesting)
		}
		n = &node{first: next(), keyEnd: next()}
		if keyed {
			n.value, err = decoder.Token()
			if err != nil {
				return nil, err
			}
			n.key, _ = n.value.(string)
			n.keyEnd = position()
		}
		n.start = next()
		n.value, err = decoder.Token()
		if _, opens := n.value.(json.Delim); opens {
			for decoder.More() {
				child, err := read(n.isObject(), depth+1)
				if err != nil {
					return nil, err
				}
				n.children = append(n.children, child)
			}
			_, err = decoder.Token()
		}
		n.end = position()
		return n, err
	}
	root, err := read(false, 0)
	return &document{text: text}, root, err
}

func (n *node) isObject() bool { return n != nil && n.value == json.Delim('{') }

// member returns nil if there is none, also of a nil node. Of a repeated key, the last counts.
func (n *node) member(key string) (found *node) {
	if n.isObject() {
		for _, child := range n.children {
			if child.key == key {
				found = child
			}
		}
	}
	return found
}

func (d *document) replace(from, to int, text string) {
	d.edits = append(d.edits, edit{from, to, text})
}

// remove drops some children, each with one of the commas beside it.
func (d *document) remove(parent *node, dropped []bool) {
	lastKept := len(dropped) - 1
	for lastKept >= 0 && dropped[lastKept] {
		lastKept--
	}
	for index, child := range parent.children {
		switch {
		case !dropped[index]:
		case index < lastKept:
			d.replace(child.first, parent.children[index+1].first, "")
		case index > 0:
			d.replace(parent.children[index-1].end, child.end, "")
		default:
			d.replace(child.first, child.end, "")
		}
	}
}

func (d *document) edited() (text []byte) {
	slices.SortStableFunc(d.edits, func(a, b edit) int { return a.from - b.from })
	done := 0
	for _, e := range d.edits {
		text, done = append(append(text, d.text[done:e.from]...), e.text...), e.to
	}
	return append(text, d.text[done:]...)
}

func quoted(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string cannot fail
	return strings.TrimSpace(out.String())
}
