package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
)

// FromFolder loads the first that a folder has of tokenizer.json, tekken.json, tokenizer.model, tiktoken.model and
// *.tiktoken. Further added tokens, the names of special tokens and the chat template come from tokenizer_config.json,
// special_tokens_map.json, added_tokens.json, chat_template.jinja and chat_template.json where present. With no
// vocabulary, the error wraps fs.ErrNotExist.
func FromFolder(folder fs.FS) (*Tokenizer, error) {
	config, err := readConfiguration(folder)
	if err != nil {
		return nil, err
	}
	t, err := loadVocabulary(folder, config)
	if err != nil {
		return nil, err
	}
	if err := t.readSettings(folder, config); err != nil {
		return nil, err
	}
	return t, nil
}

func loadVocabulary(folder fs.FS, config configuration) (*Tokenizer, error) {
	name, data, err := readVocabularyFile(folder)
	if err != nil {
		return nil, err
	}
	load, isText := fromTiktoken, true
	switch {
	case name == "tokenizer.json":
		load = fromJSON
	case name == "tekken.json":
		load = fromTekken
	case name == "tokenizer.model" && isSentencePiece(data):
		load, isText = fromSentencePiece, false
	}
	if isText {
		data, err = files.DecodeText(data)
		if err != nil {
			return nil, fmt.Errorf("%s %w", name, err)
		}
	}
	t, err := load(data, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return t, nil
}

func readVocabularyFile(folder fs.FS) (name string, data []byte, err error) {
	tables, _ := fs.Glob(folder, "*.tiktoken") // the pattern is valid
	tables = slices.DeleteFunc(tables, func(name string) bool { return strings.HasPrefix(name, ".") })
	usual := []string{"tokenizer.json", "tekken.json", "tokenizer.model", "tiktoken.model"}
	for _, name := range append(usual, tables...) {
		if len(tables) > 1 && name == tables[0] {
			return "", nil, fmt.Errorf("there are several tiktoken files (%s); keep only the model's own",
				strings.Join(tables, ", "))
		}
		data, err := files.ReadFrom(folder, name, files.DocumentLimit)
		if !errors.Is(err, fs.ErrNotExist) {
			return name, data, err
		}
	}
	return "", nil, fmt.Errorf("tokenizer.json: %w, nor does tokenizer.model, tekken.json or a tiktoken file; "+
		"copy it from the model that this one was made from, or write it with transformers' "+
		"AutoTokenizer.from_pretrained(folder).save_pretrained(folder)", fs.ErrNotExist)
}

// GenerationConfig returns the members of a folder's generation_config.json, and none if there is no such file.
func GenerationConfig(folder fs.FS) (map[string]json.RawMessage, error) {
	return readObject(folder, "generation_config.json")
}

// Python writes this, though JSON has no such value.
var notANumber = regexp.MustCompile(`(":\s*)NaN\b`)

// readObject returns the members of an optional JSON file.
func readObject(folder fs.FS, name string) (map[string]json.RawMessage, error) {
	members := map[string]json.RawMessage{}
	data, err := files.ReadTextFrom(folder, name)
	if errors.Is(err, fs.ErrNotExist) {
		return members, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &members); err != nil {
		if json.Unmarshal(notANumber.ReplaceAll(files.WithoutInfinity(data), []byte("${1}null")), &members) != nil {
			return nil, fmt.Errorf("%s: %w; download it again", name, err)
		}
	}
	if members == nil { // the file says null
		members = map[string]json.RawMessage{}
	}
	return members, nil
}

const gemmaBOS = "<bos>"

func (t *Tokenizer) readSettings(folder fs.FS, config configuration) (err error) {
	t.specialTexts = map[string]string{}
	for _, name := range []string{"bos_token", "eos_token", "pad_token", "unk_token"} {
		if text := tokenText(config.members[name]); text != "" {
			t.specialTexts[name] = text
		}
	}
	t.settleSpecial("bos_token", &t.bos)
	t.settleSpecial("eos_token", &t.eos)
	// DeepSeek's files ask for BOS here alone, and its models were trained with it. A false does not undo the
	// post-processor, in transformers or in llama.cpp's converter.
	t.addBOS = t.addBOS || config.asksFor("add_bos_token") && t.bos != none
	t.addEOS = t.addEOS || config.asksFor("add_eos_token") && t.eos != none
	// Gemma needs its BOS, though some of Gemma 4's files leave it to the chat template. llama.cpp adds it too.
	isGemma := strings.HasPrefix(config.class, "Gemma") || strings.HasPrefix(config.modelType, "gemma")
	t.addBOS = t.addBOS || isGemma && t.vocabulary.piece(t.bos) == gemmaBOS
	t.stops, err = readStops(folder)
	if err != nil {
		return err
	}
	t.chatTemplate, err = readChatTemplate(folder, config.members["chat_template"], "default", "chat_template.jinja")
	if err != nil {
		return err
	}
	t.toolTemplate, err = readChatTemplate(
		folder, config.members["chat_template"], "tool_use", "additional_chat_templates/tool_use.jinja")
	return err
}

// settleSpecial completes a special token from whichever is known: its id, which the post-processor gave, or its text.
func (t *Tokenizer) settleSpecial(name string, id *int32) {
	text, named := t.specialTexts[name]
	switch {
	case *id != none && !named:
		t.specialTexts[name] = t.vocabulary.piece(*id)
	case *id == none && named:
		*id = t.model.id(text)
		for _, token := range t.vocabulary.added {
			if token.text == text {
				*id = token.id
			}
		}
	}
}

// tokenText reads a special token, given as a string or as an object with a content. Anything else gives "".
func tokenText(value json.RawMessage) string {
	var token struct{ Content string }
	if json.Unmarshal(value, &token.Content) != nil && json.Unmarshal(value, &token) != nil {
		return ""
	}
	return token.Content
}

// readChatTemplate returns the template of some name, which may have a file of its own.
func readChatTemplate(folder fs.FS, configured json.RawMessage, name, file string) (string, error) {
	source, err := files.ReadTextFrom(folder, file)
	if !errors.Is(err, fs.ErrNotExist) {
		return string(source), err
	}
	if _, err := fs.Stat(folder, "chat_template.jinja"); err == nil { // which replaces all configured ones
		return "", nil
	}
	if template, err := namedTemplate("tokenizer_config.json", configured, name); template != "" || err != nil {
		return template, err
	}
	members, err := readObject(folder, "chat_template.json")
	if err != nil {
		return "", err
	}
	return namedTemplate("chat_template.json", members["chat_template"], name)
}

// namedTemplate reads a chat_template, which is a list of named templates, or one that serves under every name.
func namedTemplate(file string, value json.RawMessage, name string) (string, error) {
	var template string
	if value == nil || json.Unmarshal(value, &template) == nil {
		return template, nil
	}
	var list []struct{ Name, Template string }
	if json.Unmarshal(value, &list) != nil {
		return "", fmt.Errorf("%s: chat_template is neither a string nor a list of named templates", file)
	}
	for _, entry := range list {
		if strings.EqualFold(entry.Name, name) {
			return entry.Template, nil
		}
	}
	return "", nil
}
