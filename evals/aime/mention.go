package aime

import (
	"regexp"
	"strings"
)

// A reply may speak of the box that it was asked for, as in "I put it in \boxed{}". These tell that from an answer.
var (
	placeholder = regexp.MustCompile(`(?i)^(?:[^\pL\pN]|\\(?:text\w*|[lc]?dots|cdot|q?quad|square)|` +
		`the|your|my|final|answer|result|number|integer|value|here|xxx)*$`)
	speaksOfBox = regexp.MustCompile(`(?i)\b(?:in|inside|within|into|with|using|form|format|an?|the)[^\pL\pN]*$`)
	leadsAnswer = regexp.MustCompile(`(?:[:=$]|\bis|\\[(\[])\s*$`)

	// introducesAnswer matches the words before a box that make it the answer, whatever it holds.
	introducesAnswer = regexp.MustCompile(`(?i)(?:\banswer|=|\bwe (?:get|obtain|find)|` +
		`\b(?:answer|result|solution|value|sum|total|it|there)(?:'s| is| are| (?:must|should|would) be)` +
		`(?: actually| really| instead)?|\banswer is in)[^\pL\pN.!?]*$`)
	// These match a sentence that is about the way to write an answer, by its words before and after the box.
	formatBefore = regexp.MustCompile(`(?i)\b(?:format|notation|template)\b[^.!?\n]*$`)
	formatAfter  = regexp.MustCompile(`(?i)^[^\pL\pN.!?\n]*(?:form|format|notation)\b`)
	// constant matches the values that need no digit.
	constant = regexp.MustCompile(`\\(?:pi|infty|emptyset|varnothing)\b|[∞∅]`)
	// statesNumber matches a box's text that gives a number as the answer.
	statesNumber = regexp.MustCompile(`(?i)^\W*\d+(?:\W+[\pL ]*)?$|\banswer(?: is)?\W*\d|=\s*\d+\W*$`)
)

// nearby bounds, in bytes, the words on each side of a box that tell what it is for.
const nearby = 80

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

// isMention reports whether a box holds no number, and either its content or the text before it shows that it
// stands for the command itself.
func isMention(before, content string) bool {
	if len(content) > longestAnswer || hasDigit(content) {
		return false
	}
	return speaksOfBox.MatchString(lastWords(before)) || placeholder.MatchString(content)
}

// isAside reports whether a box leaves standing the number in an earlier one. A box of letters or text does, unless
// it is introduced as the answer.
func isAside(before, content, after string) bool {
	value := bare(content)
	if hasDigit(value) || statesNumber.MatchString(inWords(content)) {
		return false
	}
	isCommand := strings.HasSuffix(before, `\`) // and not the word, as in "it is boxed{as asked}"
	before, after = lastWords(before), after[:min(len(after), nearby)]
	switch {
	case placeholder.MatchString(content), formatBefore.MatchString(before), formatAfter.MatchString(after):
		return true
	case isCommand && introducesAnswer.MatchString(before):
		return false
	}
	return !constant.MatchString(value) || speaksOfBox.MatchString(before)
}

// inWords is a box's content with its text, which bare drops.
func inWords(content string) string {
	return strings.TrimSpace(removeCommands(removeCommands(content, keptCommand, true), textCommand, true))
}

// lastWords is enough of a text's end to hold the words before a box. It leaves out the command's backslash.
func lastWords(text string) string { return strings.TrimSuffix(text[max(len(text)-nearby, 0):], `\`) }
