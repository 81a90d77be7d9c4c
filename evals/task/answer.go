package task

import (
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
)

var (
	// gpt-oss writes in channels. Some servers drop the special tokens, and leave their names run together.
	finalChannel    = regexp.MustCompile(`<\|channel\|>\s*final\b(?s:.{0,40}?)<\|message\|>|assistantfinal`)
	thinkingChannel = regexp.MustCompile(`<\|channel\|>\s*(analysis|commentary)|^analysis[A-Z]`)
	channelEnd      = regexp.MustCompile(`(<\|(return|end)\|>\s*)+$`)
)

// Answer returns what follows a reply's thinking, less the line breaks between them; a reply without
// thinking is returned as it is. A closing tag counts without an opening one, which may have been in the
// prompt. It reports false, with no text, if the thinking is unfinished.
func Answer(reply Reply) (text string, ok bool) {
	text = reply.Text
	if found := finalChannel.FindAllStringIndex(text, -1); found != nil {
		text = channelEnd.ReplaceAllString(text[found[len(found)-1][1]:], "")
	}
	if thinkingChannel.MatchString(text) {
		return "", false
	}
	return AfterTags(text)
}

// AfterTags is Answer for the continuation of a plain text. Channels come only from a chat template, and
// a line of code may well begin as their names do.
func AfterTags(text string) (answer string, ok bool) {
	for _, tags := range llm.ThinkingTags {
		if at := lastTag(text, tags[1]); at >= 0 {
			text = strings.TrimLeft(text[at+len(tags[1]):], "\r\n")
		}
	}
	for _, tags := range llm.ThinkingTags {
		if lastTag(text, tags[0]) >= 0 {
			return "", false
		}
	}
	return text, true
}

// lastTag finds the last use of a tag that is no mere mention of it; -1 if none.
func lastTag(text, tag string) int {
	for end := len(text); ; {
		at := strings.LastIndex(text[:end], tag)
		if at <= 0 || !isMention(text[at-1], text[at+len(tag):]) {
			return at
		}
		end = at
	}
}

var namesATag = regexp.MustCompile(`^ (tags?|blocks?|sections?)\b`)

// isMention takes the byte before a tag and the text after it. A tag is only mentioned in quotes, as in a program,
// or as in "the <think> tag".
func isMention(before byte, after string) bool {
	if before == ' ' {
		return namesATag.MatchString(after)
	}
	quoted := after != "" && after[0] == before && strings.ContainsRune("\"'`", rune(before))
	return quoted && !strings.HasPrefix(after, "```")
}

// Unclosed takes one model's replies to chats whose template is unknown. If most of those that show it close
// a thinking that they never opened, the template opens it, and Unclosed returns the places of the replies
// that never close it.
func Unclosed(replies []Reply) (places []int) {
	closedAlone, others := 0, 0
	for place, reply := range replies {
		has := func(side int) bool {
			return slices.ContainsFunc(llm.ThinkingTags, func(tags [2]string) bool {
				return lastTag(reply.Text, tags[side]) >= 0
			})
		}
		switch {
		case has(0):
			others++
		case has(1):
			closedAlone++
		default:
			places = append(places, place)
			if !reply.Truncated { // one that was cut off shows nothing
				others++
			}
		}
	}
	if closedAlone <= others {
		return nil
	}
	return places
}
