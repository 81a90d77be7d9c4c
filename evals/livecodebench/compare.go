package livecodebench

import (
	"encoding/json"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// isSpace is Python's str.isspace.
func isSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }

func trim(text string) string { return strings.TrimFunc(text, isSpace) }

func words(line string) []string { return strings.FieldsFunc(line, isSpace) }

// tolerance is the error that a statement allows in real numbers. The zero tolerance allows none.
type tolerance struct {
	bound    *big.Rat
	relative bool // as well as absolute
}

var (
	sentenceEnd = regexp.MustCompile(`[.!?]\s|\n\s*\n`)
	errorWords  = regexp.MustCompile(`(?i)\b(errors?|within|tolerance|precision|accura\w+|absolute|relative)\b`)
	// 10^{-6}, 10^-6, 10**(-6), 1e-6 or 0.000001
	smallNumber = regexp.MustCompile(
		`\b(?:10\s*(?:\^|\*\*)\s*[{(]?\s*|1(?:\.0)?[eE])[-−]\s*0?([1-9]\d?)\b|\b0\.(00+1)\b`)
)

// statedTolerance finds a sentence that speaks of an error and has a negative power of ten.
func statedTolerance(statement string) tolerance {
	for _, sentence := range sentenceEnd.Split(statement, -1) {
		if parts := smallNumber.FindStringSubmatch(sentence); parts != nil && errorWords.MatchString(sentence) {
			places := parts[1]
			if places == "" {
				places = strconv.Itoa(len(parts[2]))
			}
			bound, _ := new(big.Rat).SetString("1e-" + places)
			return tolerance{bound, strings.Contains(strings.ToLower(sentence), "relative")}
		}
	}
	return tolerance{}
}

// admits compares two numbers. An answer that is written as an integer gets no relative error, so that no
// other integer can match it.
func (t tolerance) admits(got, want *big.Rat, wantText string) bool {
	if t.bound == nil {
		return got.Cmp(want) == 0
	}
	difference := new(big.Rat).Sub(got, want)
	difference.Abs(difference)
	if difference.Cmp(t.bound) <= 0 {
		return true
	}
	scaled := new(big.Rat).Mul(t.bound, want)
	return t.relative && !isInteger(wantText) && difference.Cmp(scaled.Abs(scaled)) <= 0
}

func isInteger(number string) bool { return !strings.ContainsAny(number, ".eE") }

// sameOutput compares what a program printed with what it should have, line by line.
func (t tolerance) sameOutput(got, want string) bool {
	got, want = trim(got), trim(want)
	if strings.Count(got, "\n") != strings.Count(want, "\n") {
		return false
	}
	return slices.EqualFunc(strings.Split(got, "\n"), strings.Split(want, "\n"), func(got, want string) bool {
		return trim(got) == trim(want) || slices.EqualFunc(words(got), words(want), t.sameDecimal)
	})
}

var (
	decimalPattern  = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?0*\d{1,4})?$`)
	infinityPattern = regexp.MustCompile(`(?i)^[+-]?inf(inity)?$`)
)

// maxDigits bounds the length of a number that is parsed, which takes quadratic time.
const maxDigits = 100_000

// sameDecimal reads both words as Python's Decimal does. A word that is no number matches nothing.
func (t tolerance) sameDecimal(got, want string) bool {
	got, want = strings.ReplaceAll(got, "_", ""), strings.ReplaceAll(want, "_", "")
	if !decimalPattern.MatchString(got) || !decimalPattern.MatchString(want) {
		infinite := infinityPattern.MatchString(got) && infinityPattern.MatchString(want)
		return infinite && (got[0] == '-') == (want[0] == '-')
	}
	if got == want || max(len(got), len(want)) > maxDigits {
		return got == want
	}
	gotValue, gotOK := new(big.Rat).SetString(got)
	wantValue, wantOK := new(big.Rat).SetString(want)
	return gotOK && wantOK && t.admits(gotValue, wantValue, want)
}

// sameJSON compares a function's result with the right one as Python's == would.
func (t tolerance) sameJSON(got, want string) bool {
	var values [2]any
	for i, text := range []string{got, want} {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&values[i]) != nil {
			return false
		}
	}
	return t.sameValue(values[0], values[1])
}

func (t tolerance) sameValue(got, want any) bool {
	switch want := want.(type) {
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, want, t.sameValue)
	case map[string]any:
		object, ok := got.(map[string]any)
		return ok && maps.EqualFunc(object, want, t.sameValue)
	case json.Number, bool:
		if got == want {
			return true
		}
		gotValue, _ := pythonNumber(got)
		wantValue, wantText := pythonNumber(want)
		return gotValue != nil && wantValue != nil && t.admits(gotValue, wantValue, wantText)
	}
	return got == want
}

// pythonNumber gives the exact value of the int, float or bool that Python would load, or nil.
func pythonNumber(value any) (exact *big.Rat, text string) {
	switch value := value.(type) {
	case bool:
		text = "0"
		if value {
			text = "1"
		}
	case json.Number:
		text = value.String()
	}
	if text == "" || len(text) > maxDigits {
		return nil, ""
	}
	if isInteger(text) {
		exact, _ = new(big.Rat).SetString(text)
	} else if float, _ := strconv.ParseFloat(text, 64); !math.IsInf(float, 0) {
		exact = new(big.Rat).SetFloat64(float)
	}
	return exact, text
}
