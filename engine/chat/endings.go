package chat

import (
	"errors"
	"strings"
	"unicode"
)

// turnEndings holds the text with which the assistant ends its turn: up to and including its end-of-turn token.
// Either is "" where the template has none, and the next role's header follows at once.
type turnEndings struct {
	middle string // when another message follows
	last   string
}

// at returns the ending with which the text after a reply begins.
func (e turnEndings) at(after string, isLast bool) (string, error) {
	expected, other := e.middle, e.last
	if isLast {
		expected, other = e.last, e.middle
	}
	switch {
	case strings.HasPrefix(after, expected):
		return expected, nil
	case other != "" && strings.HasPrefix(after, other):
		return other, nil
	}
	return "", errors.New("the chat template does not end it as it ends other replies")
}

// EndOfTurn returns the control token with which the assistant ends the last message, if the template has one.
// What ends an earlier message may be no end at all: gpt-oss closes its thinking with that token.
func (c *Template) EndOfTurn() (id int32, found bool) {
	endings, err := c.endings()
	if err != nil {
		return 0, false
	}
	ids, err := c.tokenizer.Encode(endings.last)
	if err != nil || len(ids) == 0 {
		return 0, false
	}
	id = ids[len(ids)-1]
	return id, c.tokenizer.IsControl(id)
}

// findEndings renders a reply as the last message and before another, and looks at what follows it.
func (c *Template) findEndings() (turnEndings, error) {
	probe := []Message{
		{Role: "user", Content: "MoevalQuestion"}, {Role: "assistant", Content: "MoevalReply"},
		{Role: "user", Content: "MoevalSequel"},
	}
	short, err := c.Render(probe[:2], Options{})
	if err != nil {
		return turnEndings{}, err
	}
	long, err := c.Render(probe, Options{})
	if err != nil {
		return turnEndings{}, err
	}
	_, last, _ := strings.Cut(short, probe[1].Content)
	_, middle, _ := strings.Cut(long, probe[1].Content)
	middle, _, _ = strings.Cut(middle, probe[2].Content)
	return c.chooseEndings(short, middle, last), nil
}

// chooseEndings tells an end-of-turn token from the first token of the next header. conversation is a whole
// rendering; middle and last are what the template writes after a reply.
func (c *Template) chooseEndings(conversation, middle, last string) turnEndings {
	special := c.tokenizer.SpecialTexts()
	eos := special["eos_token"]
	_, opening := c.firstMarker(strings.TrimPrefix(conversation, special["bos_token"]))
	middleEnding, middleMarker := c.firstMarker(middle)
	lastEnding, lastMarker := c.firstMarker(last)

	if middleMarker == "" && lastMarker == "" && strings.HasPrefix(middle, last) {
		ending := strings.TrimRightFunc(last, unicode.IsSpace) // in ordinary text, if any
		return turnEndings{ending, ending}
	}
	closes := func(marker string) bool { return marker != "" && (marker == eos || marker != opening) }
	if middleEnding == lastEnding && closes(middleMarker) {
		// Some templates close the reply with one token and the turn with another.
		shared := commonPrefix(middle, last)
		if at := strings.Index(shared, eos); eos != "" && at >= 0 {
			lastEnding = shared[:max(at+len(eos), len(lastEnding))]
		} else if shared == last {
			lastEnding = strings.TrimRightFunc(last, unicode.IsSpace)
		}
		return turnEndings{lastEnding, lastEnding}
	}
	var endings turnEndings
	_, header := c.firstMarker(middle[len(middleEnding):])
	if closes(middleMarker) && (middleMarker == eos || header != "") {
		endings.middle = middleEnding
	}
	if closes(lastMarker) && (lastMarker == eos || (endings.middle != "" && lastEnding == last)) {
		endings.last = lastEnding
	}
	return endings
}

// firstMarker returns the added token with which a text begins, with and without the white space before it.
func (c *Template) firstMarker(text string) (spaced, marker string) {
	rest := strings.TrimLeftFunc(text, unicode.IsSpace)
	marker = c.tokenizer.LeadingMarker(rest)
	if marker == "" {
		return "", ""
	}
	return text[:len(text)-len(rest)] + marker, marker
}
