package secrets

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// LearnJSON adds the secrets of a document of settings: the values of members that are named as secrets are, and
// those in its lists of arguments.
func (s *Set) LearnJSON(text []byte) {
	for _, run := range readRuns(text) {
		switch run.role {
		case secretValue:
			for _, value := range run.values {
				s.Add(value)
			}
		case setting, environment:
			s.Learn(run.values)
		}
	}
}

// HideJSON returns a document of settings with its secrets masked, and with every other byte as it was. All values of
// an environment count as secrets.
func (s *Set) HideJSON(text []byte) []byte {
	return rewrite(text, func(run run) []string {
		shown := s.HideArguments(run.values)
		for at, value := range run.values {
			switch {
			case run.role == prompt:
				shown[at] = s.Hide(value)
			case run.role != setting && !isPlaceholder(value), slices.Contains(s.values, value):
				shown[at] = Mask
			}
		}
		return shown
	})
}

// HideReply is HideOutput for a server's reply. One that is JSON stays so: only its strings change.
func (s *Set) HideReply(reply string) string {
	if !json.Valid([]byte(reply)) {
		return s.HideOutput(reply)
	}
	// Hide first, for a secret that is a member's name.
	return string(rewrite([]byte(s.Hide(reply)), func(run run) []string {
		shown := s.HideArguments(run.values)
		for at, value := range run.values {
			shown[at] = s.HideOutput(shown[at])
			if run.role == secretValue && !isPlaceholder(value) {
				shown[at] = Mask
			}
		}
		return shown
	}))
}

// rewrite replaces the values of each run by those that show gives for it.
func rewrite(text []byte, show func(run) []string) []byte {
	var hidden bytes.Buffer
	done := 0
	for _, run := range readRuns(text) {
		for at, shown := range show(run) {
			if shown != run.values[at] {
				quoted, _ := json.Marshal(shown) // a string always converts
				hidden.Write(text[done:run.places[at].start])
				hidden.Write(quoted)
				done = run.places[at].end
			}
		}
	}
	hidden.Write(text[done:])
	return hidden.Bytes()
}

// role is what a member's name says of the values within it.
type role int

const (
	setting role = iota
	secretValue
	environment
	prompt // text for a model, which may well speak of passwords
)

// run is a member's string, or strings that follow each other in a list.
type run struct {
	role   role
	values []string
	places []span // with the quotes
}

// runReader collects a document's runs, in its order.
type runReader struct {
	text    []byte
	decoder *json.Decoder
	runs    []run
	joined  bool // the last token was a string of a list
}

// readRuns reads as far as the text is JSON.
func readRuns(text []byte) []run {
	r := &runReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text))}
	r.decoder.UseNumber()
	_ = r.value(setting, 0)
	return r.runs
}

// deepest is encoding/json's own limit, beyond which no document is accepted.
const deepest = 10_000

func (r *runReader) value(within role, depth int) (ok bool) {
	before := int(r.decoder.InputOffset())
	token, err := r.decoder.Token()
	if err != nil || depth > deepest {
		return false
	}
	end := int(r.decoder.InputOffset())
	place := span{end - len(bytes.TrimLeft(r.text[before:end], ",: \t\r\n")), end}
	if number, is := token.(json.Number); is && within == secretValue {
		token = string(number)
	}
	if value, is := token.(string); is {
		if !r.joined {
			r.runs = append(r.runs, run{role: within})
		}
		last := &r.runs[len(r.runs)-1]
		last.values = append(last.values, value)
		last.places = append(last.places, place)
		r.joined = true
		return true
	}
	r.joined = false
	if token != json.Delim('{') && token != json.Delim('[') {
		return true
	}
	for r.decoder.More() {
		inner := within
		if token == json.Delim('{') {
			key, _ := r.decoder.Token() // the value's token repeats an error
			name, _ := key.(string)
			inner, r.joined = roleOf(name, within), false
		}
		if !r.value(inner, depth+1) {
			return false
		}
	}
	r.joined = false
	_, err = r.decoder.Token()
	return err == nil
}

func roleOf(name string, within role) role {
	parts := words(name)
	switch {
	case within == prompt || name == "messages" || name == "tools":
		return prompt
	case isSecretName(name) || strings.EqualFold(name, "token"):
		return secretValue
	case slices.Contains(parts, "env") || slices.Contains(parts, "environment"):
		return environment
	}
	return within
}
