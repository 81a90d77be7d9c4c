package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The values of tokenizer.ggml.token_type that need handling.
const (
	typeNormal      = 1
	typeUnknown     = 2
	typeControl     = 3
	typeUserDefined = 4
	typeUnused      = 5
	typeByte        = 6
)

// FromGGUF loads the tokenizer of a GGUF file's metadata, in which every integer is an int64 and every float a
// float64. GGUF has no normaliser, so, as in llama.cpp, text is taken as it comes.
func FromGGUF(metadata map[string]any) (*Tokenizer, error) {
	keys := &ggufKeys{metadata: metadata}
	t, err := keys.load()
	if err := cmp.Or(keys.err, err); err != nil {
		return nil, err
	}
	return t, nil
}

// ggufKeys reads typed values, and remembers the first key whose type is wrong.
type ggufKeys struct {
	metadata map[string]any
	err      error
}

func value[T any](keys *ggufKeys, key string, fallback T) T {
	stored, found := keys.metadata[key]
	if !found {
		return fallback
	}
	typed, ok := stored.(T)
	if !ok {
		keys.err = cmp.Or(keys.err, fmt.Errorf("%s is %T, not %T; convert the model again", key, stored, fallback))
		return fallback
	}
	return typed
}

func (keys *ggufKeys) load() (*Tokenizer, error) {
	name := value(keys, "tokenizer.ggml.model", "none")
	if name == "none" || name == "no_vocab" {
		return nil, errors.New(
			"the file holds no tokenizer (tokenizer.ggml.model); convert the model again with its tokenizer")
	}
	if name != "gpt2" && name != "llama" && name != "gemma4" {
		return nil, fmt.Errorf(`tokenizer.ggml.model %q is not supported, only "gpt2", "llama" and "gemma4"`, name)
	}
	// Ollama's Gemma 4 says "llama", and other models with its vocabulary "gpt2".
	if value(keys, "tokenizer.ggml.pre", "") == "gemma4" {
		name = "gemma4"
	}
	spellings, added, err := keys.tokens()
	if err != nil {
		return nil, err
	}
	ids := make(map[string]int32, len(spellings))
	for id, spelling := range spellings {
		if spelling != "" {
			ids[spelling] = int32(id)
		}
	}
	t := &Tokenizer{
		vocabulary:   newVocabulary(spellings, added, name == "gpt2"),
		model:        newModel(ids, name != "gpt2"),
		chatTemplate: value(keys, "tokenizer.chat_template", ""),
		toolTemplate: value(keys, "tokenizer.chat_template.tool_use", ""),
	}
	t.model.missing = dropMissingLate
	switch name {
	case "gpt2":
		err = keys.byteLevel(t)
	case "gemma4":
		err = keys.gemma4(t)
	default:
		err = keys.sentencePiece(t, len(spellings))
	}
	if err != nil {
		return nil, err
	}
	if err := keys.specialTokens(t, name, spellings); err != nil {
		return nil, err
	}
	t.stops = keys.stops(t)
	return t, t.indexAddedTokens()
}

// tokens returns each id's spelling, "" for padding, and the tokens that are matched whole.
func (keys *ggufKeys) tokens() (spellings []string, added []addedToken, err error) {
	spellings = slices.Clone(value[[]string](keys, "tokenizer.ggml.tokens", nil))
	types := value(keys, "tokenizer.ggml.token_type", slices.Repeat([]int64{typeNormal}, len(spellings)))
	if len(spellings) == 0 {
		return nil, nil, errors.New("tokenizer.ggml.tokens is missing or empty; convert the model again")
	}
	if len(types) != len(spellings) {
		return nil, nil, fmt.Errorf("tokenizer.ggml.token_type has %d entries for %d tokens; convert the model again",
			len(types), len(spellings))
	}
	spellings = withoutOllamasPadding(spellings)
	for id := len(spellings) - 1; id >= 0 && (types[id] == typeUnused || isPadding(spellings[id], id)); id-- {
		spellings[id] = ""
	}
	// GGUF has no key for Phi-3's markers swallowing the white space after them; llama.cpp goes by the name.
	modelName := strings.ToLower(value(keys, "general.name", ""))
	phi3 := strings.Contains(modelName, "phi-3") || strings.Contains(modelName, "phi3")
	for id, spelling := range spellings {
		switch kind := types[id]; {
		case spelling == "" || isPadding(spelling, id):
			spellings[id] = ""
		case kind == typeControl || kind == typeUnknown || kind == typeUserDefined:
			added = append(added, addedToken{
				id: int32(id), text: spelling, control: isControl(spelling, kind != typeUserDefined),
				stripRight: phi3 && spelling != "<unk>" && spelling != "<s>" && spelling != "<|endoftext|>",
			})
		}
	}
	return spellings, added, nil
}

// isPadding knows the converter's name for an id with no token. Its type has changed over the years.
func isPadding(spelling string, id int) bool {
	return strings.HasPrefix(spelling, "[PAD") && spelling == "[PAD"+strconv.Itoa(id)+"]"
}

// withoutOllamasPadding blanks a run of tokens at the end that counts up from [PAD0].
func withoutOllamasPadding(spellings []string) []string {
	first := slices.Index(spellings, "[PAD0]")
	if first < 0 {
		return spellings
	}
	for number, spelling := range spellings[first:] {
		if !isPadding(spelling, number) {
			return spellings
		}
	}
	clear(spellings[first:])
	return spellings
}

// preTokenizer returns tokenizer.ggml.pre. Ollama's files of two families have none or "default", and Ollama
// supplies the model's own as it loads them.
func (keys *ggufKeys) preTokenizer(t *Tokenizer) string {
	const llama3EndOfTurn = 128009
	name, architecture := value(keys, "tokenizer.ggml.pre", ""), value(keys, "general.architecture", "")
	switch {
	case name != "" && name != "default":
	case architecture == "gptoss":
		return "gpt-4o"
	case architecture == "llama" && t.vocabulary.piece(llama3EndOfTurn) == "<|eot_id|>":
		return "llama-bpe"
	}
	return name
}

func (keys *ggufKeys) byteLevel(t *Tokenizer) error {
	name := keys.preTokenizer(t)
	if name == "" {
		// llama.cpp guesses here. A file this old can still be a coder, which needs only its vocabulary.
		t.stages = []stage{refuse(errors.New("tokenizer.ggml.pre is missing, " +
			"so the GGUF file does not say how to split text; convert the model again with a current llama.cpp"))}
		return nil
	}
	family, found := findFamily(name)
	if !found {
		// So can one whose name is newer than ours.
		t.stages = []stage{refuse(fmt.Errorf("tokenizer.ggml.pre %q is not supported, "+
			"so this GGUF file cannot be the ref; use the model's Hugging Face folder", name))}
		return nil
	}
	var err error
	t.stages, err = family.stages()
	if err != nil {
		return err
	}
	t.addBOS, t.model.wholeWords, t.model.spell = family.addBOS, family.wholeWords, true
	return keys.merges(t.model)
}

// gemma4 is SentencePiece's vocabulary with a list of merges, as in Gemma's tokenizer.json. llama.cpp also cuts the
// text around line breaks, which changes nothing: no token of Gemma's has both those and other characters.
func (keys *ggufKeys) gemma4(t *Tokenizer) error {
	// The converter may have turned the marks of an added token into spaces, but not those of its merges.
	for _, token := range t.vocabulary.added {
		if marked := strings.ReplaceAll(token.text, " ", spaceMark); t.model.id(marked) == none {
			t.model.ids[marked] = token.id
		}
	}
	t.model.missing = dropMissing
	t.normaliser = normaliser{replace(findString(" "), spaceMark)}
	t.stages = []stage{t.model.wordBreaks()}
	return keys.merges(t.model)
}

func (keys *ggufKeys) merges(m *model) error {
	if _, found := keys.metadata["tokenizer.ggml.merges"]; !found {
		return errors.New("tokenizer.ggml.merges is missing; convert the model again")
	}
	merges := value[[]string](keys, "tokenizer.ggml.merges", nil)
	m.merges = make(map[uint64]merge, len(merges))
	for rank, pair := range slices.Backward(merges) { // of two equal merges, llama.cpp keeps the first
		left, right, _ := strings.Cut(pair, " ")
		if err := m.setMerge(rank, left, right); err != nil {
			return fmt.Errorf("tokenizer.ggml.merges: %w; convert the model again", err)
		}
	}
	return nil
}

func (keys *ggufKeys) sentencePiece(t *Tokenizer, count int) error {
	scores := value(keys, "tokenizer.ggml.scores", make([]float64, count))
	if len(scores) != count {
		return fmt.Errorf("tokenizer.ggml.scores has %d entries for %d tokens; convert the model again",
			len(scores), count)
	}
	t.model.setScores(scores)
	t.normaliser = normaliser{replace(findString(" "), spaceMark)}
	// Gemma has no prefix, though not every converter says so.
	isGemma := strings.HasPrefix(value(keys, "general.architecture", ""), "gemma")
	if value(keys, "tokenizer.ggml.add_space_prefix", !isGemma) {
		t.normaliser = append(t.normaliser, prepend(spaceMark))
	}
	t.stages = []stage{t.model.wordBreaks()}
	t.addBOS = true
	return nil
}

func (keys *ggufKeys) specialTokens(t *Tokenizer, model string, spellings []string) error {
	// Gemma 4 needs its BOS, whatever its early files say.
	t.addBOS = value(keys, "tokenizer.ggml.add_bos_token", t.addBOS) || model == "gemma4"
	t.addEOS = value(keys, "tokenizer.ggml.add_eos_token", false)
	t.specialTexts = map[string]string{}
	read := func(key, variable string, sentencePieceDefault int64) int32 {
		id := int64(none)
		if model == "llama" {
			id = sentencePieceDefault
		}
		id = value(keys, "tokenizer.ggml."+key, id)
		if id < 0 || id >= int64(len(spellings)) || spellings[id] == "" {
			return none
		}
		t.specialTexts[variable] = spellings[id]
		return int32(id)
	}
	t.bos, t.eos = read("bos_token_id", "bos_token", 1), read("eos_token_id", "eos_token", 2)
	read("unknown_token_id", "unk_token", 0)
	read("padding_token_id", "pad_token", -1)
	// llama.cpp would add id 11 here, whatever that token is.
	if t.addBOS && t.bos == none {
		return errors.New(
			"the tokenizer adds BOS, but tokenizer.ggml.bos_token_id names no token; convert the model again")
	}
	if t.addEOS && t.eos == none {
		return errors.New(
			"the tokenizer adds EOS, but tokenizer.ggml.eos_token_id names no token; convert the model again")
	}
	return nil
}
