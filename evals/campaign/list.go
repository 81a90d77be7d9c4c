package campaign

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

const endMark = "LIST-ENDS-HERE"

// The published check asks for 220 lines in 2,048 tokens, and needs 120. Other budgets are in proportion.
func linesAsked(budget int) int  { return budget * 220 / 2048 }
func linesNeeded(budget int) int { return budget * 120 / 2048 }

var numberedLine = regexp.MustCompile(`^[\s*#-]*(\d{1,9})[.):|]\**\s*(.*)$`)

// judgeList checks a long generation of some tokens.
func judgeList(text string, tokens, budget int) (string, error) {
	var lines []string // without their numbers
	numbered, rises, previous := 0, 0, 0
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		if match := numberedLine.FindStringSubmatch(line); match != nil {
			number, _ := strconv.Atoi(match[1]) // nine digits at most
			numbered++
			if numbered > 1 && number > previous {
				rises++
			}
			previous, line = number, match[2]
		}
		lines = append(lines, line)
	}
	steps := numbered - 1
	switch {
	case strings.ContainsRune(text, unicode.ReplacementChar):
		return "", errors.New("the text holds a broken character, U+FFFD")
	case numbered < linesNeeded(budget):
		return "", fmt.Errorf("it wrote %d numbered lines in %d tokens, and %d are needed",
			numbered, tokens, linesNeeded(budget))
	case rises*4 < steps*3 || steps-rises > max(2, numbered/10):
		return "", fmt.Errorf("the numbers rise in only %d of %d steps", rises, steps)
	case tokens < budget*65/100 && !strings.Contains(text, endMark):
		return "", fmt.Errorf("it stopped after %d of %d tokens, before the list's end", tokens, budget)
	}
	if sign := degeneration(text, lines); sign != "" {
		return "", errors.New("the text degenerates: " + sign)
	}
	return fmt.Sprintf("%d numbered lines in %d tokens", numbered, tokens), nil
}

// degeneration names the first sign that a model is going in circles, if there is one.
func degeneration(text string, lines []string) string {
	words := strings.Fields(strings.ToLower(text))
	distinctGrams, _ := phrases(words, 4)
	_, commonest := phrases(words, 8)
	distinctLines, _ := phrases(lines, 1)
	switch {
	case longestRun([]rune(text)) > 32:
		return "a character comes more than 32 times in a row"
	case longestRun(words) > 12:
		return "a word comes more than 12 times in a row"
	case len(words) > 200 && distinctGrams*5 < len(words)-3:
		return "under 20 % of its runs of four words are distinct"
	case (len(lines)-distinctLines)*10 > len(lines)*3:
		return fmt.Sprintf("%d of its %d lines are repeats", len(lines)-distinctLines, len(lines))
	case commonest > 1 && commonest*8*5 > len(words):
		return "one phrase of eight words makes up over 20 % of it"
	}
	return ""
}

// phrases counts the distinct runs of some length, and how often the commonest comes.
func phrases(words []string, length int) (distinct, commonest int) {
	counts := map[string]int{}
	for at := 0; at+length <= len(words); at++ {
		phrase := strings.Join(words[at:at+length], " ")
		counts[phrase]++
		commonest = max(commonest, counts[phrase])
	}
	return len(counts), commonest
}

func longestRun[T comparable](items []T) (longest int) {
	for start, at := 0, 0; at < len(items); at++ {
		if items[at] != items[start] {
			start = at
		}
		longest = max(longest, at-start+1)
	}
	return longest
}
