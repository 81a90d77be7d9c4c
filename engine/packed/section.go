package packed

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// section is an object within quantization_config, as encoding/json decodes it. A null is an absent key.
type section struct {
	values map[string]any
	path   string
	err    *error // the first fault, shared by all sections
}

func (s section) failf(key, format string, arguments ...any) {
	if *s.err == nil {
		*s.err = fmt.Errorf("setting %s %s", strings.TrimSuffix(s.path+"."+key, "."), fmt.Sprintf(format, arguments...))
	}
}

func (s section) refuse(key string, value any, wanted string) {
	if value == nil {
		s.failf(key, "is missing; it must be %s", wanted)
		return
	}
	text, _ := json.Marshal(value)
	s.failf(key, "is %.80s, which is not supported; it must be %s", text, wanted)
}

// isSet reports whether a setting is anything but null, false, zero or empty.
func (s section) isSet(key string) bool {
	switch value := s.values[key].(type) {
	case map[string]any:
		return len(value) > 0
	case []any:
		return len(value) > 0
	default:
		return value != nil && value != false && value != 0.0 && value != ""
	}
}

func (s section) child(key string) section {
	values, ok := s.values[key].(map[string]any)
	if !ok && s.isSet(key) {
		s.refuse(key, s.values[key], "an object")
	}
	return section{values, s.path + "." + key, s.err}
}

func (s section) children() (children []section) {
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		children = append(children, s.child(key))
	}
	return children
}

// inheriting returns the section with another's values for those of the keys that it lacks.
func (s section) inheriting(from section, keys ...string) section {
	values := map[string]any{}
	maps.Copy(values, s.values)
	for _, key := range keys {
		if values[key] == nil {
			values[key] = from.values[key]
		}
	}
	return section{values, s.path, s.err}
}

func (s section) flag(key string, fallback bool) bool {
	value, ok := s.values[key].(bool)
	if ok {
		return value
	}
	if s.values[key] != nil {
		s.refuse(key, s.values[key], "true or false")
	}
	return fallback
}

// choice returns one of some lower-case words, whatever the case in the file.
func (s section) choice(key, fallback string, allowed ...string) string {
	value := s.values[key]
	if value == nil && fallback != "" {
		value = fallback
	}
	text, _ := value.(string)
	text = strings.ToLower(text)
	if !slices.Contains(allowed, text) {
		s.refuse(key, value, "one of "+strings.Join(allowed, ", "))
	}
	return text
}

// among returns one of some numbers. With a fallback of 0 the setting must be there.
func (s section) among(key string, fallback int, allowed ...int) int {
	if s.values[key] == nil && fallback != 0 {
		return fallback
	}
	if value := size(s.values[key]); slices.Contains(allowed, value) {
		return value
	}
	s.refuse(key, s.values[key], fmt.Sprint("one of ", allowed))
	return allowed[0]
}

// size returns a whole number above 0, or 0 for any other value.
func size(value any) int {
	if number, _ := value.(float64); number >= 1 && number <= math.MaxInt32 && number == math.Trunc(number) {
		return int(number)
	}
	return 0
}

// group reads how many of a row's weights share a scale, which is -1 for all. With the zero block as
// its fallback the setting must be there.
func (s section) group(key string, fallback block) block {
	value := s.values[key]
	if value == nil && fallback != (block{}) {
		return fallback
	}
	if value != -1.0 && size(value) == 0 {
		s.refuse(key, value, "-1 or a whole number above 0")
	}
	return block{1, size(value)}
}

func (s section) block(key string, fallback block) block {
	if s.values[key] == nil {
		return fallback
	}
	pair, _ := s.values[key].([]any)
	if len(pair) != 2 || size(pair[0]) == 0 || size(pair[1]) == 0 {
		s.refuse(key, s.values[key], "two whole numbers above 0")
		return fallback
	}
	return block{size(pair[0]), size(pair[1])}
}
