package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/text/unicode/norm"
)

// stepJSON is a normalizer, a pre-tokenizer or a post-processor. Each type uses a few of the fields.
type stepJSON struct {
	Type          string     `json:"type"`
	Normalizers   []stepJSON `json:"normalizers"`
	PreTokenizers []stepJSON `json:"pretokenizers"`
	Processors    []stepJSON `json:"processors"`

	Pattern    struct{ String, Regex *string } `json:"pattern"`
	Content    string                          `json:"content"`
	Prepend    string                          `json:"prepend"`
	StripLeft  bool                            `json:"strip_left"`
	StripRight bool                            `json:"strip_right"`

	Behavior         string `json:"behavior"`
	Invert           bool   `json:"invert"`
	IndividualDigits bool   `json:"individual_digits"`
	AddPrefixSpace   *bool  `json:"add_prefix_space"`
	UseRegex         *bool  `json:"use_regex"`
	Replacement      string `json:"replacement"`
	PrependScheme    string `json:"prepend_scheme"`
	Split            *bool  `json:"split"`

	Single        []struct{ SpecialToken, Sequence *struct{ ID string } } `json:"single"`
	SpecialTokens map[string]struct{ IDs []int32 }                        `json:"special_tokens"`
	Class         []any                                                   `json:"cls"` // text and id
	Separator     []any                                                   `json:"sep"`
}

// unlessFalse reads a flag that is on by default.
func unlessFalse(flag *bool) bool { return flag == nil || *flag }

func (s *stepJSON) finder() (finder, error) {
	switch {
	case s.Pattern.Regex != nil:
		return findPattern(*s.Pattern.Regex)
	case s.Pattern.String != nil && *s.Pattern.String != "":
		return findString(*s.Pattern.String), nil
	}
	return finder{}, fmt.Errorf("a %s step has no pattern", s.Type)
}

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

// normaliser makes one chain of nested sequences, so that their growth is measured against the original text.
func (s *stepJSON) normaliser() (normaliser, error) {
	var steps normaliser
	for _, step := range s.flatten() {
		own, err := step.normalisingStep()
		if err != nil {
			return nil, err
		}
		steps = append(steps, own)
	}
	return steps, nil
}

func (s *stepJSON) normalisingStep() (normalisingStep, error) {
	if form, found := normalForms[s.Type]; found {
		return normalForm(form), nil
	}
	switch s.Type {
	case "Prepend":
		return prepend(s.Prepend), nil
	case "Replace":
		find, err := s.finder()
		return replace(find, s.Content), err
	case "Strip":
		return strip(s.StripLeft, s.StripRight), nil
	case "Lowercase":
		return lowercase(), nil
	}
	return normalisingStep{}, fmt.Errorf("the normalizer %q is not supported", s.Type)
}

// flatten lists the steps of nested sequences.
func (s *stepJSON) flatten() []*stepJSON {
	if s == nil {
		return nil
	}
	if s.Type != "Sequence" {
		return []*stepJSON{s}
	}
	var steps []*stepJSON
	for _, member := range slices.Concat(s.Normalizers, s.PreTokenizers, s.Processors) {
		steps = append(steps, member.flatten()...)
	}
	return steps
}

// readPreTokenizer sets the stages, and says whether the vocabulary is in the byte alphabet.
func (t *Tokenizer) readPreTokenizer(root *stepJSON) (byteLevel bool, err error) {
	steps := root.flatten()
	for i, step := range steps {
		stages, err := step.stages()
		if err != nil {
			return false, err
		}
		t.stages = append(t.stages, stages...)
		if step.Type != "ByteLevel" {
			continue
		}
		if byteLevel {
			return false, errors.New("a second ByteLevel pre-tokenizer is not supported")
		}
		byteLevel = true
		// Later steps see the byte alphabet. With none, only words that miss the cache need spelling in it.
		t.model.spell = i == len(steps)-1
		if !t.model.spell {
			t.stages = append(t.stages, rewrite(func(text string, _ bool) string { return spellBytes(text) }))
		}
	}
	if !byteLevel {
		t.stages = append(t.stages, t.model.wordBreaks())
	}
	return byteLevel, nil
}

func (s *stepJSON) stages() ([]stage, error) {
	how, known := behaviours[cmp.Or(s.Behavior, "Isolated")]
	if !known {
		return nil, fmt.Errorf("the split behavior %q is not supported", s.Behavior)
	}
	switch s.Type {
	case "Split":
		find, err := s.finder()
		return []stage{split(find, how, s.Invert)}, err
	case "Punctuation":
		return []stage{split(findCharacters(isPunctuation), how, false)}, nil
	case "Digits":
		if !s.IndividualDigits {
			how = contiguous
		}
		return []stage{split(findCharacters(isDigit), how, false)}, nil
	case "ByteLevel":
		var stages []stage
		if unlessFalse(s.AddPrefixSpace) {
			stages = append(stages, rewrite(addPrefixSpace))
		}
		if !unlessFalse(s.UseRegex) {
			return stages, nil
		}
		find, err := findPattern(gpt2Pattern + `|\s+`)
		return append(stages, split(find, isolated, false)), err
	case "Metaspace":
		return s.metaspace()
	}
	return nil, fmt.Errorf("the pre-tokenizer %q is not supported", s.Type)
}

func (s *stepJSON) metaspace() ([]stage, error) {
	scheme := cmp.Or(s.PrependScheme, "always")
	if !unlessFalse(s.AddPrefixSpace) {
		scheme = "never"
	}
	if scheme != "always" && scheme != "first" && scheme != "never" {
		return nil, fmt.Errorf("the prepend_scheme %q is not supported", scheme)
	}
	if s.Replacement != spaceMark {
		return nil, fmt.Errorf("the Metaspace replacement %q is not supported, only %q", s.Replacement, spaceMark)
	}
	stages := []stage{markSpaces(scheme)}
	if unlessFalse(s.Split) {
		stages = append(stages, split(findString(spaceMark), mergedWithNext, false))
	}
	return stages, nil
}

// readPostProcessor finds the tokens that the library puts around a single text.
func (t *Tokenizer) readPostProcessor(root *stepJSON) error {
	var before, after []int32
	for _, step := range root.flatten() {
		opening, closing, err := step.surroundings()
		if err != nil {
			return err
		}
		before = append(opening, before...)
		after = append(after, closing...)
	}
	if len(before) > 1 || len(after) > 1 {
		return fmt.Errorf("the post-processor puts %d tokens before a text and %d after it; one of each is supported",
			len(before), len(after))
	}
	for _, id := range slices.Concat(before, after) {
		if t.vocabulary.piece(id) == "" {
			return fmt.Errorf("the post-processor adds id %d, which is not in the vocabulary", id)
		}
	}
	t.addBOS = len(before) == 1
	if t.addBOS {
		t.bos = before[0]
	}
	t.addEOS = len(after) == 1
	if t.addEOS {
		t.eos = after[0]
	}
	return nil
}

func (s *stepJSON) surroundings() (before, after []int32, err error) {
	switch s.Type {
	case "ByteLevel":
		return nil, nil, nil
	case "RobertaProcessing", "BertProcessing":
		return []int32{pairedID(s.Class)}, []int32{pairedID(s.Separator)}, nil
	case "TemplateProcessing":
		side, texts := &before, 0
		for _, item := range s.Single {
			if item.SpecialToken == nil {
				side = &after
				texts++
				continue
			}
			token, found := s.SpecialTokens[item.SpecialToken.ID]
			if !found {
				return nil, nil, fmt.Errorf("the post-processor adds %q, but gives it no id", item.SpecialToken.ID)
			}
			*side = append(*side, token.IDs...)
		}
		if texts != 1 {
			return nil, nil, fmt.Errorf("the post-processor's template holds the text %d times, not once", texts)
		}
		return before, after, nil
	}
	return nil, nil, fmt.Errorf("the post-processor %q is not supported", s.Type)
}

func pairedID(pair []any) int32 {
	if len(pair) == 2 {
		if id, ok := pair[1].(float64); ok {
			return int32(id)
		}
	}
	return none
}
