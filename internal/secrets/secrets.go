// Package secrets keeps keys, tokens and passwords out of what moeval prints and saves.
//
// A secret is known by its value, once it has been seen in the environment or among a program's arguments; by the
// name that it follows, as in api_key=...; or by its place in a URL.
package secrets

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/moeval/moeval/internal/files"
)

// Mask stands in a secret's place.
const Mask = "[key]"

const (
	// A value shorter than distinctive also occurs in honest text, so it is hidden only in a program's output, and
	// only as a whole word. One shorter than recognisable is hidden only where a name gives it away.
	distinctive, recognisable = 8, 4
	largestKeyFile            = 64 << 10
)

// Set holds the secrets whose values are known. The zero value holds none. Only its methods that hide may be called
// concurrently.
type Set struct {
	values []string // longest first, since one may hold another
}

// FromEnvironment knows the values of the variables that are named as secrets are, such as HF_TOKEN. A server that
// moeval starts inherits them all.
func FromEnvironment() *Set {
	s := &Set{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if isSecretName(name) {
			s.Add(value)
		} else if isKeyFileName(name) {
			s.addFile(value)
		}
	}
	return s
}

// Add makes a value known: as it is, as JSON and URLs spell it, and part by part if it is a list.
func (s *Set) Add(value string) {
	if slices.Contains(s.values, value) {
		return
	}
	parts := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == '\n' })
	for _, part := range append(parts, value) {
		part = strings.TrimSpace(part)
		if len(part) < recognisable || isPlaceholder(part) {
			continue
		}
		strict, _ := json.Marshal(part) // a string always converts
		plain := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(part)
		s.values = append(s.values, part, string(strict[1:len(strict)-1]), plain, strings.ReplaceAll(plain, "/", `\/`),
			url.QueryEscape(part), url.PathEscape(part))
	}
	slices.Sort(s.values)
	s.values = slices.Compact(s.values)
	slices.SortStableFunc(s.values, func(a, b string) int { return len(b) - len(a) })
}

// addFile takes a file with a key on each line. One that cannot be read is for its server to complain of.
func (s *Set) addFile(path string) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	if text, err := files.Read(path, largestKeyFile); err == nil {
		s.Add(string(text))
	}
}

// Hide masks what is surely a secret, and so suits any text: a message, a name, or a reply that is yet to be judged.
func (s *Set) Hide(text string) string {
	for _, value := range s.values {
		if len(value) >= distinctive {
			text = strings.ReplaceAll(text, value, Mask)
		}
	}
	return mask(text, findInURLs(text), findByShape(text))
}

// HideInAnswer masks only those known values that no model would write by itself, so that it changes no score. A
// stand-in for a key, such as "anything" or "12345678", stays.
func (s *Set) HideInAnswer(text []byte) []byte {
	const unguessable = 20 // letters, or digits, alone
	for _, value := range s.values {
		mixed := strings.ContainsFunc(value, unicode.IsLetter) && strings.ContainsFunc(value, unicode.IsDigit)
		if (len(value) >= unguessable || mixed && len(value) >= distinctive) && bytes.Contains(text, []byte(value)) {
			text = bytes.ReplaceAll(text, []byte(value), []byte(Mask))
		}
	}
	return text
}

// HideOutput is Hide for what another program prints, in which it also masks whatever may be a secret.
func (s *Set) HideOutput(text string) string {
	text = s.Hide(text)
	found := findByName(text)
	for _, value := range s.values {
		if len(value) < distinctive {
			found = append(found, findWord(text, value)...)
		}
	}
	return mask(text, found)
}

// HideError returns an error whose message has been through Hide.
func (s *Set) HideError(err error) error {
	if err == nil || s.Hide(err.Error()) == err.Error() {
		return err
	}
	return hiddenError{s.Hide(err.Error()), err}
}

type hiddenError struct {
	message string
	cause   error
}

func (e hiddenError) Error() string { return e.message }

func (e hiddenError) Unwrap() error { return e.cause }

// bareLogin matches an address with a password and no scheme: user:password@host.
var bareLogin = regexp.MustCompile(`^[\w.-]+:([^/\s]+)@[\w.-]+`)

// Learn adds the secrets among a program's arguments, and those in the files of keys that they name.
func (s *Set) Learn(arguments []string) {
	secret := secretValues(arguments)
	for at, argument := range arguments {
		if secret[at] {
			s.Add(argument)
		}
		for _, found := range slices.Concat(findByName(argument), findInURLs(argument)) {
			s.Add(argument[found.start:found.end])
		}
		if login := bareLogin.FindStringSubmatch(argument); login != nil {
			s.Add(login[0]) // which is long enough to be told from honest text
			s.Add(login[1])
		}
		flag, path, joined := strings.Cut(argument, "=")
		if !joined && at+1 < len(arguments) {
			path = arguments[at+1]
		}
		if isKeyFileName(flag) {
			s.addFile(path)
		}
	}
}

// HideArguments returns a program's arguments with their secrets masked.
func (s *Set) HideArguments(arguments []string) []string {
	hidden, secret := make([]string, len(arguments)), secretValues(arguments)
	for at, argument := range arguments {
		flag, _, joined := strings.Cut(argument, "=")
		switch {
		case secret[at]:
			hidden[at] = Mask
		case joined && isSecretFlag(flag):
			hidden[at] = flag + "=" + Mask
		default:
			argument = s.Hide(argument)
			hidden[at] = mask(argument, findByName(argument))
		}
	}
	return hidden
}

// secretValues marks the arguments that are values of a flag such as --api-key, which may take several.
func secretValues(arguments []string) []bool {
	secret := make([]bool, len(arguments))
	for at := 1; at < len(arguments); at++ {
		before, argument := arguments[at-1], arguments[at]
		if isSecretFlag(before) {
			secret[at] = isValueOf(before, argument)
		} else {
			secret[at] = secret[at-1] && !plainFlag.MatchString(before) && !plainFlag.MatchString(argument)
		}
	}
	return secret
}
