package secrets

import (
	"regexp"
	"slices"
	"strings"
)

// span is a secret's place in a text, in bytes.
type span struct{ start, end int }

// mask replaces spans, which may overlap.
func mask(text string, lists ...[]span) string {
	spans := slices.Concat(lists...)
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var hidden strings.Builder
	done := 0
	for _, found := range spans {
		if found.start >= done {
			hidden.WriteString(text[done:found.start] + Mask)
		}
		done = max(done, found.end)
	}
	return hidden.String() + text[done:]
}

var (
	// A password may hold a slash, but what follows a host's colon is a port.
	loginPattern = regexp.MustCompile(`://([^/\s"':]+:[^\d\s"'][^\s"']*|[^/\s"']+)@`)
	queryPattern = regexp.MustCompile(`[?&]([\w.-]+)=([^&#\s"'<>\\]+)`)
	// The keys of Hugging Face, and of OpenAI and those that follow it.
	shapePattern = regexp.MustCompile(`\b(?:hf_[A-Za-z0-9]{30,}|sk-(?:[a-z0-9]+-){0,3}[A-Za-z0-9]{20}[\w-]*)`)
)

// findInURLs finds logins, and the values of a query's keys, tokens and signatures.
func findInURLs(text string) (found []span) {
	for _, match := range loginPattern.FindAllStringSubmatchIndex(text, -1) {
		found = append(found, span{match[2], match[3]})
	}
	for _, match := range queryPattern.FindAllStringSubmatchIndex(text, -1) {
		name := text[match[2]:match[3]]
		last := strings.ToLower(name[strings.LastIndexAny(name, "-_")+1:])
		if isSecretName(name) || slices.Contains([]string{"key", "token", "auth", "sig", "signature"}, last) {
			found = append(found, span{match[4], match[5]})
		}
	}
	return found
}

func findByShape(text string) (found []span) {
	if !strings.Contains(text, "hf_") && !strings.Contains(text, "sk-") {
		return nil
	}
	for _, match := range shapePattern.FindAllStringIndex(text, -1) {
		found = append(found, span{match[0], match[1]})
	}
	return found
}

// findWord finds a value wherever no letter or digit touches it.
func findWord(text, word string) (found []span) {
	inWord := func(at int) bool { return at >= 0 && at < len(text) && wordPattern.MatchString(text[at:at+1]) }
	for from := 0; ; {
		at := strings.Index(text[from:], word)
		if at < 0 {
			return found
		}
		start := from + at
		from = start + len(word)
		if !inWord(start-1) && !inWord(from) {
			found = append(found, span{start, from})
		}
	}
}

var (
	// namePattern matches a name, perhaps quoted, and what parts it from a value: an = or a colon (the second group),
	// or, as in a command line and in a printed list of arguments, a space or a comma.
	namePattern = regexp.MustCompile(`(-{0,2}[A-Za-z][\w.-]*)\\?["']?(?:([ \t]*[=:][ \t]*)|,?[ \t]+|,)`)
	// valuePattern matches a value in either kind of quotes, in the escaped quotes of JSON within JSON, or bare. An
	// HTTP header names its scheme first.
	valuePattern = regexp.MustCompile(`^(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|\\"(.*?)\\"|` +
		`(?:(?i:bearer|basic) +)?([^\s"'\\()\[\]{}]*[^\s"'\\()\[\]{},;]))`)
	commaPattern = regexp.MustCompile(`^, *`)
)

// findByName finds the values in api_key='...', "hf_token": "...", --api-key ... and Authorization: Bearer ...
func findByName(text string) (found []span) {
	for _, match := range namePattern.FindAllStringSubmatchIndex(text, -1) {
		name, assigned := text[match[2]:match[3]], match[4] >= 0
		if isSecretFlag(name) || assigned && isSecretName(name) || !assigned && name == "Bearer" {
			found = append(found, valuesAt(text, match[1], name)...)
		}
	}
	return found
}

// valuesAt finds a name's value that begins at a place, or each value of the list that does.
func valuesAt(text string, at int, name string) (found []span) {
	isList := strings.HasPrefix(text[at:], "[") && !strings.HasPrefix(text[at:], Mask)
	if isList {
		at++
	}
	for {
		match := valuePattern.FindStringSubmatchIndex(text[at:])
		if match == nil {
			return found
		}
		group := 2 + slices.IndexFunc(match[2:], func(offset int) bool { return offset >= 0 })
		value := span{at + match[group], at + match[group+1]}
		word := text[value.start:value.end]
		// A scheme stands alone before a value that is already hidden, and a flag after one that took no value.
		if !isPlaceholder(word) && word != "Bearer" && isValueOf(name, word) {
			found = append(found, value)
		}
		comma := commaPattern.FindString(text[at+match[1]:])
		if !isList || comma == "" {
			return found
		}
		at += match[1] + len(comma)
	}
}
