package server

import (
	"net/url"
	"os"
	"strings"
)

// findKey lets an empty MOEVAL_API_KEY keep OpenAI's key from a server that should not see it.
func (t *transport) findKey(address Address) {
	names := []string{"MOEVAL_API_KEY"}
	if takesOpenAIKey(address) {
		names = append(names, "OPENAI_API_KEY")
	}
	for _, name := range names {
		if key, set := os.LookupEnv(name); set {
			t.key, t.keyName = strings.TrimSpace(key), name
			t.secrets.Add(t.key)
			return
		}
	}
}

// takesOpenAIKey is true for this machine, and for where OpenAI's own clients would send that key. Many people have it
// set for other programs, so no other host may see it.
func takesOpenAIKey(address Address) bool {
	own, err := url.Parse(address.base)
	if err != nil {
		return false
	}
	if onThisMachine(own) {
		return true
	}
	for _, base := range []string{"https://api.openai.com", os.Getenv("OPENAI_BASE_URL")} {
		meant, err := url.Parse(base)
		if err == nil && meant.Scheme == own.Scheme && strings.EqualFold(meant.Host, own.Host) {
			return true
		}
	}
	return false
}
