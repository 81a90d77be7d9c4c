package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
)

// tekkenJSON is Mistral's tekken.json: a tiktoken table with its pattern. The special tokens take the first ids, and
// the ranks follow them.
type tekkenJSON struct {
	Config struct {
		Pattern  string `json:"pattern"`
		Size     int    `json:"default_vocab_size"` // with the special tokens; the table may be longer
		Specials int    `json:"default_num_special_tokens"`
		Version  string `json:"version"`
	} `json:"config"`
	Vocabulary []struct {
		Rank  int    `json:"rank"`
		Bytes []byte `json:"token_bytes"`
	} `json:"vocab"`
	SpecialTokens []struct {
		Rank int    `json:"rank"`
		Text string `json:"token_str"`
	} `json:"special_tokens"`
}

// earlyTekkenSpecials are mistral-common's for a file that lists none, as those up to v7 may.
var earlyTekkenSpecials = []string{
	"<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]",
	"[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]",
	"[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]",
}

var (
	earlyTekkenVersion = regexp.MustCompile(`^v[1-7]$`)
	// unlikeOniguruma finds what tiktoken's patterns and findPattern's read differently: anchors, the characters of
	// words, and a count that is possessive or lazy.
	unlikeOniguruma = regexp.MustCompile(`\$|(^|[^\[])\^|\\[bBwW]|\{[\d,]+\}[+?]`)
)

func fromTekken(data []byte, config configuration) (*Tokenizer, error) {
	var file tekkenJSON
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%w; download it again", err)
	}
	spellings, err := file.spellings()
	if err != nil {
		return nil, fmt.Errorf("%w; download it again", err)
	}
	specials, err := file.specials()
	if err != nil {
		return nil, fmt.Errorf("%w; download it again", err)
	}
	if unlike := unlikeOniguruma.FindString(file.Config.Pattern); unlike != "" {
		return nil, fmt.Errorf("%q in the pattern is not supported; use the model's tokenizer.json", unlike)
	}
	t, err := newRanked(spellings, file.Config.Pattern)
	if err != nil {
		return nil, err
	}
	tokens := newTokenList(spellings, true)
	tokens.addControls(0, specials)
	config.assume("bos_token", "<s>")
	config.assume("eos_token", "</s>")
	config.assume("add_bos_token", true)
	return t, t.completeRanked(tokens, config)
}

// spellings returns the ordinary tokens by id, in the byte alphabet, and "" for the special ones.
func (file *tekkenJSON) spellings() ([]string, error) {
	size, specials := file.Config.Size, file.Config.Specials
	if file.Config.Pattern == "" {
		return nil, errors.New("its config has no pattern")
	}
	if specials < 0 || specials > spareIDs || size <= specials || size-specials > len(file.Vocabulary) {
		return nil, fmt.Errorf("its config asks for %d tokens, of which %d are special, and its vocab has %d",
			size, specials, len(file.Vocabulary))
	}
	spellings := make([]string, specials, size)
	for rank, token := range file.Vocabulary[:size-specials] {
		if token.Rank != rank || len(token.Bytes) == 0 {
			return nil, fmt.Errorf("entry %d of its vocab is empty or has another rank", rank)
		}
		spellings = append(spellings, spellBytes(string(token.Bytes)))
	}
	return spellings, nil
}

// specials returns the texts of the special tokens by id.
func (file *tekkenJSON) specials() (texts []string, err error) {
	if file.SpecialTokens == nil {
		if !earlyTekkenVersion.MatchString(file.Config.Version) {
			return nil, fmt.Errorf("it has no special_tokens, which version %q needs", file.Config.Version)
		}
		texts = append(texts, earlyTekkenSpecials...)
	}
	for id, token := range file.SpecialTokens {
		if token.Rank != id || token.Text == "" {
			return nil, fmt.Errorf("entry %d of its special_tokens is empty or has another rank", id)
		}
		texts = append(texts, token.Text)
	}
	if len(texts) > file.Config.Specials {
		return nil, fmt.Errorf("it has %d special tokens and room for %d", len(texts), file.Config.Specials)
	}
	for id := len(texts); id < file.Config.Specials; id++ {
		texts = append(texts, "<SPECIAL_"+strconv.Itoa(id)+">")
	}
	return texts, nil
}
