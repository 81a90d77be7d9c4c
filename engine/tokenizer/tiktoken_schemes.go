package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// scheme is what a publisher's code knows of its tiktoken file, and the file does not hold.
type scheme struct {
	// A folder names a scheme by its tokenizer_class, or by its model_type together with the first added token, which
	// tells the family's own vocabulary from that of another model of its architecture.
	class      string
	modelTypes string // separated by spaces
	firstAdded string

	pattern   string
	composes  bool // the text is put in NFC
	newCutter func() cutter
	defaults  map[string]any // of tokenizer_config.json

	// controls returns the control tokens, which follow the last rank, if the code fixes how many there are.
	controls func(first int) []string
	// ranks is the size of the table if the code also fixes their names and ids. If not, the folder must list them.
	ranks int
}

var (
	metaDefaults = map[string]any{
		"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>", "add_bos_token": true,
	}
	endOfTextDefaults = map[string]any{"eos_token": "<|endoftext|>"}
)

var schemes = []scheme{
	// Meta's names for the control tokens changed between releases, so only the folder's will do.
	{modelTypes: "llama", firstAdded: "<|begin_of_text|>", pattern: wordPattern(`\p{N}{1,3}`), defaults: metaDefaults},
	{modelTypes: "llama4 llama4_text", firstAdded: "<|begin_of_text|>", pattern: o200kPattern, defaults: metaDefaults},
	{modelTypes: "qwen2 qwen2_moe qwen3 qwen3_moe qwen3_next qwen3_vl qwen3_vl_moe", firstAdded: "<|endoftext|>",
		pattern: wordPattern(`\p{N}`), composes: true, defaults: endOfTextDefaults},
	{modelTypes: "qwen3_5 qwen3_5_text qwen3_5_moe qwen3_5_moe_text " +
		"qwen4 qwen4_text qwen4_moe qwen4_moe_text qwen4_exp qwen4_exp_text", firstAdded: "<|endoftext|>",
		pattern: qwen35Pattern, composes: true, defaults: endOfTextDefaults},
	{class: "QWenTokenizer", pattern: wordPattern(`\p{N}`), composes: true, defaults: endOfTextDefaults,
		ranks: 151643, controls: qwenControls},
	{class: "HYTokenizer", pattern: wordPattern(`\p{N}`), composes: true, ranks: 127957, controls: hunyuanControls},
	{class: "ChatGLM4Tokenizer", pattern: wordPattern(`\p{N}{1,3}`), defaults: endOfTextDefaults},
	// This is cl100k_base, which keeps the white space at the end of a text in one piece.
	{class: "Phi3SmallTokenizer", pattern: `\s+\z|` + wordPattern(`\p{N}{1,3}`), defaults: endOfTextDefaults,
		ranks: 100256, controls: phi3SmallControls},
	{class: "TikTokenTokenizer", pattern: kimiPattern, newCutter: cutAsKimi, controls: kimiControls},
}

const schemeAdvice = "copy tokenizer_config.json or tokenizer.json from the model that this one was made from"

// findScheme returns the scheme that a folder names for its table of so many ranks.
func findScheme(config configuration, ranks int) (scheme, error) {
	firstAdded := ""
	for _, token := range config.listed {
		if *token.statedID == ranks {
			firstAdded = token.Content
		}
	}
	var classes []string
	for _, s := range schemes {
		isType := slices.Contains(strings.Fields(s.modelTypes), config.modelType)
		if isType && firstAdded == s.firstAdded || s.class != "" && s.class == config.class {
			return s, nil
		}
		if s.class != "" {
			classes = append(classes, s.class)
		}
	}
	return scheme{}, fmt.Errorf("a tiktoken file does not say how to split text, and neither do tokenizer_class %q "+
		"and model_type %q (known are %s, and Llama or Qwen with an added_tokens_decoder); %s",
		config.class, config.modelType, strings.Join(classes, ", "), schemeAdvice)
}

// addControls puts the scheme's control tokens after the ranks, and checks that the folder's fit them.
func (s scheme) addControls(tokens *tokenList, config configuration) error {
	first := len(tokens.spellings)
	switch {
	case s.ranks != 0 && s.ranks != first:
		return fmt.Errorf("it has %d tokens, but %s has %d; %s", first, s.class, s.ranks, schemeAdvice)
	case s.ranks == 0 && config.members["added_tokens_decoder"] == nil:
		return errors.New("tokenizer_config.json's added_tokens_decoder is missing; " + schemeAdvice)
	case s.controls == nil:
		return nil
	}
	tokens.addControls(first, s.controls(first))
	end := len(tokens.spellings)
	for _, token := range config.listed {
		if id := *token.statedID; id < first || id >= end {
			return fmt.Errorf("tokenizer_config.json's added_tokens_decoder has an id outside %d to %d, "+
				"which follow the ranks; %s", first, end-1, schemeAdvice)
		}
	}
	return nil
}

// numbered returns <|prefixN|> for each N from first up to end.
func numbered(prefix string, first, end int) (texts []string) {
	for number := first; number < end; number++ {
		texts = append(texts, "<|"+prefix+strconv.Itoa(number)+"|>")
	}
	return texts
}

func qwenControls(int) []string {
	return append([]string{"<|endoftext|>", "<|im_start|>", "<|im_end|>"}, numbered("extra_", 0, 205)...)
}

func hunyuanControls(int) []string {
	named := []string{"<|endoftext|>", "<|startoftext|>", "<|bos|>", "<|eos|>", "<|pad|>"}
	return append(named, numbered("extra_", 0, 205)...)
}

func phi3SmallControls(int) []string {
	named := []string{
		"<|dummy_id_2|>", "<|endoftext|>", "<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>", "<|system|>",
		"<|user|>", "<|assistant|>", "<|dummy_id_0|>", "<|dummy_id_1|>", "<|end|>",
	}
	const dummy = "dummy_id_"
	return slices.Concat(named, numbered(dummy, 3, 12), []string{"<|endofprompt|>"}, numbered(dummy, 12, 87))
}

func kimiControls(first int) []string { return numbered("reserved_token_", first, first+256) }

// Moonshot's code encodes a text in windows of so many characters, which it cuts again within a long run of white
// space or of other characters.
const (
	kimiWindow = 400_000
	kimiRun    = 25_000
)

// reservedText is Moonshot's spelling of a control id that has no name.
func reservedText(id int32) string { return "<|reserved_token_" + strconv.Itoa(int(id)) + "|>" }

// cutAsKimi finds the offsets at which Moonshot's code cuts a text before it does anything else.
func cutAsKimi() cutter {
	characters, run, wasSpace := 0, 0, false
	return func(part string) (cuts []int) {
		for at, character := range part {
			// Python also counts the four separators of ASCII as white space.
			isSpace := unicode.IsSpace(character) || character >= 0x1c && character <= 0x1f
			if isSpace != wasSpace {
				run, wasSpace = 0, isSpace
			}
			if characters == kimiWindow || run == kimiRun {
				cuts = append(cuts, at)
				run = 0
				characters %= kimiWindow
			}
			characters++
			run++
		}
		return cuts
	}
}
