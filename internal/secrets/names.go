package secrets

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// wordPattern cuts api_key, API-KEY and apiKey alike.
	wordPattern = regexp.MustCompile(`[A-Z]?[a-z0-9]+|[A-Z0-9]+`)
	flagPattern = regexp.MustCompile(`^--?[A-Za-z][\w.-]*$`)
	// plainFlag is stricter: a flag as servers spell theirs, which a random key seldom resembles.
	plainFlag = regexp.MustCompile(`(?s)^(--[a-z]+\d{0,2}([-_.][a-z]*\d{0,2}[a-z]?)*|-[A-Za-z]{1,6}\d?)([=.].*)?$`)
	// chosenKeyFlag matches the flags whose value is the user's own invention, and so may look like anything.
	chosenKeyFlag = regexp.MustCompile(`(?i)(api[-_]?keys?|password|passphrase)$`)
	// otherSecretFlags are those that their last word does not give away. Python's servers take any start of a flag
	// that no other flag shares.
	otherSecretFlags = regexp.MustCompile(`^(-hft|--(key|token|auth|api([-_](ke?)?)?|hf[-_]t(o|ok|oke)?))$`)

	// secretWords end the name of a secret.
	secretWords = []string{
		"apikey", "authorization", "credential", "credentials", "passphrase", "passwd", "password", "secret", "secrets",
	}
	// innocentWords come before "key" or "token" in the names of things that are none.
	innocentWords = []string{
		"audio", "bos", "cache", "cls", "end", "eos", "eot", "first", "image", "last", "mask", "max", "min", "next",
		"pad", "per", "public", "sep", "sort", "special", "ssl", "start", "stop", "unk", "video",
	}
)

func words(name string) []string {
	found := wordPattern.FindAllString(name, -1)
	for at, word := range found {
		found[at] = strings.ToLower(word)
	}
	return found
}

// isSecretName takes the name of a variable, a setting or a header. "key" and "token" alone are too common to count.
func isSecretName(name string) bool { return secretPhrase(words(name)) }

func secretPhrase(words []string) bool {
	if len(words) == 0 {
		return false
	}
	switch last := words[len(words)-1]; {
	case slices.Contains(secretWords, last):
		return true
	case len(words) == 1:
		return false
	case last == "keys":
		return words[len(words)-2] == "api"
	default:
		return (last == "key" || last == "token") && !slices.Contains(innocentWords, words[len(words)-2])
	}
}

// isKeyFileName takes a name such as --api-key-file or HF_TOKEN_PATH.
func isKeyFileName(name string) bool {
	all := words(name)
	last := len(all) - 1
	return last > 0 && (all[last] == "file" || all[last] == "path") && secretPhrase(all[:last])
}

// isSecretFlag takes a whole argument, with its dashes.
func isSecretFlag(argument string) bool {
	if !flagPattern.MatchString(argument) {
		return false
	}
	return otherSecretFlags.MatchString(argument) || isSecretName(argument)
}

// isValueOf reports whether what follows a secret flag is its value, which may begin with dashes, or the next flag.
func isValueOf(flag, next string) bool {
	return chosenKeyFlag.MatchString(flag) || !strings.HasPrefix(next, "--") || !plainFlag.MatchString(next)
}

// isPlaceholder reports whether a value only says that there is no secret, or is already hidden.
func isPlaceholder(value string) bool {
	return slices.Contains([]string{"", "none", "null", "nil", "empty", "true", "false", Mask}, strings.ToLower(value))
}
