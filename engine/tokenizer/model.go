package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"
)

// none is the id of no token.
const none int32 = -1

// missingRule says what becomes of a character that has no token and no byte fallback.
type missingRule int

const (
	dropMissing     missingRule = iota // left out before merging, as the `tokenizers` library does
	dropMissingLate                    // left out after merging, so that it parts its neighbours, as in llama.cpp
	unknownMissing                     // each becomes the unknown token
	fuseMissing                        // each run becomes one unknown token
	fuseMissingLate                    // the same after merging, as in sentencepiece
)

// isLate reports whether such a character stays in the word while it is merged.
func (r missingRule) isLate() bool { return r == dropMissingLate || r == fuseMissingLate }

// model is byte-pair encoding of one word. A pair is ranked either by a list of merges or, where ranks is set, by
// the token that its two halves spell together.
type model struct {
	ids    map[string]int32 // by spelling
	merges map[uint64]merge // by pairKey
	ranks  []int32          // by id; the lowest merges first
	// unigram takes the place of merging, if it is set.
	unigram *unigram

	spell      bool // words arrive as raw bytes and have yet to be spelt in the byte alphabet
	wholeWords bool // a word that is itself a token needs no merging
	missing    missingRule
	unknown    int32
	// unknownName may be absent from the vocabulary, which is a fault only once a character needs it.
	unknownName string

	letterIDs [alphabetEnd]int32
	byteIDs   [256]int32 // byte fallback; all none without it

	neighbours func() map[[2]rune]bool // findNeighbours, computed once
}

type merge struct{ rank, id int32 }

func pairKey(left, right int32) uint64 { return uint64(uint32(left))<<32 | uint64(uint32(right)) }

func newModel(ids map[string]int32, byteFallback bool) *model {
	m := &model{ids: ids, unknown: none}
	m.neighbours = sync.OnceValue(m.findNeighbours)
	for letter := range m.letterIDs {
		m.letterIDs[letter] = m.id(string(rune(letter)))
	}
	for value := range m.byteIDs {
		m.byteIDs[value] = none
	}
	if byteFallback {
		m.setByteFallback(ids)
	}
	return m
}

// setByteFallback finds the tokens of single bytes among ids.
func (m *model) setByteFallback(ids map[string]int32) {
	for value := range m.byteIDs {
		if id, found := ids[fmt.Sprintf("<0x%02X>", value)]; found {
			m.byteIDs[value] = id
		}
	}
}

func (m *model) id(spelling string) int32 {
	if id, found := m.ids[spelling]; found {
		return id
	}
	return none
}

func (m *model) characterID(character rune) int32 {
	if character < alphabetEnd {
		return m.letterIDs[character]
	}
	return m.id(string(character))
}

// setMerge ranks a pair, replacing any earlier rank.
func (m *model) setMerge(rank int, left, right string) error {
	leftID, hasLeft := m.ids[left]
	rightID, hasRight := m.ids[right]
	id, hasJoined := m.ids[left+right]
	if !hasLeft || !hasRight || !hasJoined {
		return fmt.Errorf("merge %d (%q + %q) needs a token that is not in the vocabulary", rank, left, right)
	}
	m.merges[pairKey(leftID, rightID)] = merge{int32(rank), id}
	return nil
}

// setScores ranks pairs by the score of the token that they spell, given by id. The highest merges first, and equal
// scores get equal ranks, so that the leftmost pair wins.
func (m *model) setScores(scores []float64) {
	descending := func(a, b float64) int { return cmp.Compare(b, a) }
	sorted := slices.SortedFunc(slices.Values(scores), descending)
	m.ranks = make([]int32, len(scores))
	for id, score := range scores {
		rank, _ := slices.BinarySearchFunc(sorted, score, descending)
		m.ranks[id] = int32(rank)
	}
}

// appendMissing appends what stands for a character that has no token: its bytes, or else the unknown token, unless
// the character before it had none either.
func (m *model) appendMissing(ids []int32, character string, followsMissing bool) ([]int32, error) {
	switch {
	case m.hasBytes(character):
		for i := range len(character) {
			ids = append(ids, m.byteIDs[character[i]])
		}
	case m.missing != fuseMissingLate:
		return nil, fmt.Errorf("the vocabulary has no token for %q, nor for its bytes", character)
	case !followsMissing:
		ids = append(ids, m.unknown)
	}
	return ids, nil
}

// hasBytes says whether byte fallback can spell a character.
func (m *model) hasBytes(character string) bool {
	for i := range len(character) {
		if m.byteIDs[character[i]] == none {
			return false
		}
	}
	return true
}

// wordBreaks returns a stage that cuts before each space mark that no token can join to the character before it.
// It changes no id. SentencePiece-style models merge over the whole text, and this gives them words to cache.
func (m *model) wordBreaks() stage {
	if m.wholeWords || m.id(spaceMark) == none {
		return stage{func(next sink) sink { return next }, indifferent}
	}
	mark, _ := utf8.DecodeRuneInString(spaceMark)
	find := func(text string, scratch *[]rune, found func(start, end int)) error {
		return findString(spaceMark).find(text, scratch, func(start, _ int) {
			previous, _ := utf8.DecodeLastRuneInString(text[:start])
			if !m.neighbours()[[2]rune{previous, mark}] && m.characterID(previous) != none {
				found(start, start)
			}
		})
	}
	return stage{split(finder{find: find}, isolated, false).attach, indifferent}
}
