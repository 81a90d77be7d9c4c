package tokenizer

import (
	"fmt"
	"math"
	"unicode/utf8"
)

// symbol is a node of the linked list of a word's tokens. One that has been merged away has end 0.
type symbol struct {
	id             int32
	start, end     int32 // bytes of the word
	previous, next int32 // none at the ends
}

// candidate is a pair that can merge. It is stale once its right half no longer stops at end.
type candidate struct {
	order   uint64 // rank, then the index of the left half
	end, id int32
}

// merger holds the buffers with which one goroutine merges words, in O(n log n) for n characters.
type merger struct {
	*model
	word    string
	symbols []symbol
	queue   []candidate // a binary heap on order
}

// appendWord appends the tokens of one word.
func (m *merger) appendWord(ids []int32, word string) ([]int32, error) {
	if m.spell {
		word = spellBytes(word)
	}
	if len(word) > math.MaxInt32 {
		return nil, fmt.Errorf("a word of %d bytes is too long to tokenise; split the text", len(word))
	}
	if m.wholeWords {
		if id, found := m.ids[word]; found {
			return append(ids, id), nil
		}
	}
	m.word = word
	if m.unigram != nil {
		m.symbols = m.unigram.segment(m.symbols[:0], word)
	} else {
		m.startSymbols()
		m.mergeSymbols()
	}
	followsMissing := false
	for _, s := range m.symbols {
		switch {
		case s.end == 0:
			continue
		case s.id != none:
			ids = append(ids, s.id)
		case !m.missing.isLate():
			return nil, fmt.Errorf("the text needs the unknown token %q, which is not in the vocabulary", m.unknownName)
		case m.ranks != nil || m.unigram != nil:
			var err error
			ids, err = m.appendMissing(ids, word[s.start:s.end], followsMissing)
			if err != nil {
				return nil, err
			}
		}
		followsMissing = s.id == none
	}
	return ids, nil
}

// startSymbols gives each character its token, its bytes' tokens, or what the rule for missing characters says.
func (m *merger) startSymbols() {
	m.symbols = m.symbols[:0]
	end := int32(0)
	push := func(id int32, size int) {
		index := int32(len(m.symbols))
		m.symbols = append(m.symbols, symbol{id, end, end + int32(size), index - 1, index + 1})
		end += int32(size)
	}
	// The library holds an unknown token back until the next known character, even past fallback bytes.
	pending := false
	flush := func() {
		if pending {
			push(m.unknown, 1)
		}
		pending = false
	}
	for at, character := range m.word {
		size := utf8.RuneLen(character)
		switch id := m.characterID(character); {
		case id != none || m.missing.isLate():
			flush()
			push(id, size)
		case m.hasBytes(m.word[at : at+size]):
			for i := range size {
				push(m.byteIDs[m.word[at+i]], 1)
			}
		case m.missing == unknownMissing:
			flush()
			pending = true
		case m.missing == fuseMissing:
			pending = true
		}
	}
	flush()
	if len(m.symbols) > 0 {
		m.symbols[len(m.symbols)-1].next = none
	}
}

func (m *merger) mergeSymbols() {
	m.queue = m.queue[:0]
	for index := range m.symbols {
		m.offer(int32(index))
	}
	for len(m.queue) > 0 {
		best := m.pop()
		index := int32(uint32(best.order))
		left := &m.symbols[index]
		if left.end == 0 || left.next == none || m.symbols[left.next].end != best.end {
			continue
		}
		right := &m.symbols[left.next]
		left.id, left.end, left.next = best.id, right.end, right.next
		right.end = 0
		if left.next != none {
			m.symbols[left.next].previous = index
		}
		m.offer(left.previous)
		m.offer(index)
	}
}

// offer queues the merge of a symbol with the next, if there is one.
func (m *merger) offer(index int32) {
	if index == none || m.symbols[index].next == none {
		return
	}
	left := m.symbols[index]
	right := m.symbols[left.next]
	var pair merge
	var found bool
	if m.ranks == nil {
		pair, found = m.merges[pairKey(left.id, right.id)]
	} else {
		pair.id, found = m.ids[m.word[left.start:right.end]]
		if found {
			pair.rank = m.ranks[pair.id]
		}
	}
	if found {
		m.push(candidate{uint64(pair.rank)<<32 | uint64(index), right.end, pair.id})
	}
}

func (m *merger) push(entry candidate) {
	m.queue = append(m.queue, entry)
	at := len(m.queue) - 1
	for ; at > 0 && m.queue[(at-1)/2].order > entry.order; at = (at - 1) / 2 {
		m.queue[at] = m.queue[(at-1)/2]
	}
	m.queue[at] = entry
}

func (m *merger) pop() candidate {
	size := len(m.queue) - 1
	best, last := m.queue[0], m.queue[size]
	at := 0
	for child := 1; child < size; child = 2*at + 1 {
		if child+1 < size && m.queue[child+1].order < m.queue[child].order {
			child++
		}
		if last.order <= m.queue[child].order {
			break
		}
		m.queue[at], at = m.queue[child], child
	}
	m.queue[at] = last
	m.queue = m.queue[:size]
	return best
}
