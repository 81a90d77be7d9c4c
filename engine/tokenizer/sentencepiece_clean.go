package tokenizer

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"
)

// cleaner is the part of SentencePiece's normaliser that comes before spaces are marked.
type cleaner struct {
	characters characterMap
	kept       addedSet // user-defined pieces, which the map leaves alone
	squeezes   bool     // remove_extra_whitespaces: a run of spaces becomes one, and none at either end
}

// step allows no cut, since a rule of the map may span any seam.
func (c *cleaner) step() normalisingStep {
	return normalisingStep{apply: c.apply, carry: func(at seam) (seam, bool) { return at, false }}
}

func (c *cleaner) apply(text string) (string, error) {
	var out strings.Builder
	out.Grow(len(text))
	followsSpace := true
	for at := 0; at < len(text); {
		replacement, size := c.next(text[at:])
		at += size
		if c.squeezes && followsSpace {
			replacement = strings.TrimLeft(replacement, " ")
		}
		if replacement != "" {
			followsSpace = strings.HasSuffix(replacement, " ")
		}
		out.WriteString(replacement)
		if err := checkGrowth(len(text), out.Len()); err != nil {
			return "", err
		}
	}
	if !utf8.ValidString(out.String()) {
		return "", errDamagedMap
	}
	if c.squeezes {
		return strings.TrimRight(out.String(), " "+spaceMark), nil
	}
	return out.String(), nil
}

// next returns what takes the place of the first size bytes of a text.
func (c *cleaner) next(text string) (replacement string, size int) {
	if piece := c.kept.longest(text, true); piece != nil {
		return piece.text, len(piece.text)
	}
	if replacement, size := c.characters.longest(text); size > 0 {
		return replacement, size
	}
	_, size = utf8.DecodeRuneInString(text)
	return text[:size], size
}

// characterMap is a precompiled_charsmap: rules, such as NFKC's, that replace short strings. Its zero value has none.
type characterMap struct {
	nodes        []trieNode // a double-array trie of the strings' bytes, in darts-clone's layout
	replacements string     // each ends with a zero byte
}

var errDamagedMap = errors.New("the tokenizer's precompiled_charsmap is damaged; download tokenizer.model again")

// readCharacterMap reads the trie's size in bytes, the trie and the replacements.
func readCharacterMap(data []byte) (m characterMap, err error) {
	const nodeBytes = 4
	if len(data) == 0 {
		return m, nil
	}
	if len(data) < nodeBytes {
		return m, errDamagedMap
	}
	size, rest := int64(binary.LittleEndian.Uint32(data)), data[nodeBytes:]
	if size == 0 || size%nodeBytes != 0 || size > int64(len(rest)) {
		return m, errDamagedMap
	}
	for at := int64(0); at < size; at += nodeBytes {
		m.nodes = append(m.nodes, trieNode(binary.LittleEndian.Uint32(rest[at:])))
	}
	m.replacements = string(rest[size:])
	return m, nil
}

// longest applies the longest rule with which a text begins. size is 0 if there is none.
func (m characterMap) longest(text string) (replacement string, size int) {
	// A node's child for a byte lies at the node's index XOR its offset XOR that byte. The child for 0 is its leaf.
	children := m.node(0).offset()
	for at := 0; at < len(text) && text[at] != 0; at++ {
		index := children ^ uint32(text[at])
		node := m.node(index)
		if node.label() != uint32(text[at]) {
			break
		}
		children = index ^ node.offset()
		if start := m.node(children).value(); node.hasLeaf() && start < len(m.replacements) {
			replacement, _, _ = strings.Cut(m.replacements[start:], "\x00")
			size = at + 1
		}
	}
	return replacement, size
}

func (m characterMap) node(index uint32) trieNode {
	if int64(index) >= int64(len(m.nodes)) {
		return 0
	}
	return m.nodes[index]
}

// trieNode has its top bit set if it is a leaf, whose other bits are a place in the replacements. Any other has its
// byte in bits 0 to 7, whether it has a leaf in bit 8, and from bit 10 its offset, which bit 9 multiplies by 256.
type trieNode uint32

const leafBit = 1 << 31

func (n trieNode) label() uint32 { return uint32(n & (leafBit | 0xFF)) }
func (n trieNode) hasLeaf() bool { return n&(1<<8) != 0 }
func (n trieNode) value() int    { return int(n &^ leafBit) }

func (n trieNode) offset() uint32 {
	if n&(1<<9) != 0 {
		return uint32(n>>10) << 8
	}
	return uint32(n >> 10)
}
