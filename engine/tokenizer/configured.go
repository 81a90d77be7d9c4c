package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// configuration is what a folder says of its tokenizer outside tokenizer.json.
type configuration struct {
	// members are tokenizer_config.json's, together with the special tokens of special_tokens_map.json.
	members map[string]json.RawMessage
	// listed are the tokens of added_tokens_decoder, in the order of their ids. Their flags win over tokenizer.json's.
	listed []addedJSON
	// mentioned are tokens that are added only if no list has them: those of added_tokens.json, and special tokens.
	mentioned []addedJSON
	// class is the tokenizer_class, and modelType config.json's model_type. Either may be "".
	class, modelType string
}

// specialNames are the special tokens that every tokenizer may have, in the order in which transformers adds them.
var specialNames = []string{"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}

func readConfiguration(folder fs.FS) (c configuration, err error) {
	c.members, err = readObject(folder, "tokenizer_config.json")
	if err != nil {
		return c, err
	}
	legacy, err := readObject(folder, "special_tokens_map.json")
	if err != nil {
		return c, err
	}
	settings, err := readObject(folder, "config.json")
	if err != nil {
		return c, err
	}
	c.modelType = tokenText(settings["model_type"])
	c.class = cmp.Or(tokenText(c.members["tokenizer_class"]), tokenText(settings["tokenizer_class"]))
	// As in transformers, the older files count only where the newer one does not list the added tokens.
	decoder := c.members["added_tokens_decoder"]
	for name, value := range legacy {
		isAbsent := tokenText(c.members[name]) == "" && slices.Contains(specialNames, name)
		if string(value) != "null" && (decoder == nil || isAbsent) {
			c.members[name] = value
		}
	}
	special := c.specialTokens()
	if decoder != nil {
		c.listed, err = readDecoder(decoder)
	} else {
		c.mentioned, err = readOldList(folder, special)
	}
	c.mentioned = append(c.mentioned, special...)
	return c, err
}

// specialTokens returns the usual special tokens, then the model's own, such as image_token, then the unnamed ones.
func (c configuration) specialTokens() (tokens []addedJSON) {
	var values []json.RawMessage
	for _, name := range specialNames {
		values = append(values, c.members[name])
	}
	for _, name := range slices.Sorted(maps.Keys(c.members)) {
		if strings.HasSuffix(name, "_token") && !slices.Contains(specialNames, name) {
			values = append(values, c.members[name])
		}
	}
	for _, name := range []string{"extra_special_tokens", "additional_special_tokens"} {
		var list []json.RawMessage
		var named map[string]json.RawMessage
		if json.Unmarshal(c.members[name], &list) == nil {
			values = append(values, list...)
		} else if json.Unmarshal(c.members[name], &named) == nil {
			for _, key := range slices.Sorted(maps.Keys(named)) {
				values = append(values, named[key])
			}
		}
	}
	for _, value := range values {
		token := addedJSON{Content: tokenText(value)}
		_ = json.Unmarshal(value, &token) // only an object has flags
		token.Special = true
		if token.Content != "" {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

func readDecoder(decoder json.RawMessage) (tokens []addedJSON, err error) {
	var byID map[int]struct {
		addedJSON
		Normalized *bool `json:"normalized"`
	}
	if json.Unmarshal(decoder, &byID) != nil {
		return nil, errors.New("tokenizer_config.json: added_tokens_decoder is not an object of tokens by id; " +
			"copy the file from the model that this one was made from")
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		token := byID[id].addedJSON
		token.Normalized = *cmp.Or(byID[id].Normalized, new(!token.Special))
		token.statedID = &id
		tokens = append(tokens, token)
	}
	return tokens, nil
}

// readOldList reads added_tokens.json, which gives ids and no flags.
func readOldList(folder fs.FS, special []addedJSON) (tokens []addedJSON, err error) {
	members, err := readObject(folder, "added_tokens.json")
	if err != nil {
		return nil, err
	}
	ids, isSpecial := map[string]int{}, map[string]bool{}
	for _, token := range special {
		isSpecial[token.Content] = true
	}
	for text, value := range members {
		var id int
		if json.Unmarshal(value, &id) != nil {
			return nil, fmt.Errorf("added_tokens.json: the id of %.40q is no whole number; download it again", text)
		}
		ids[text] = id
		tokens = append(tokens,
			addedJSON{Content: text, Special: isSpecial[text], Normalized: !isSpecial[text], statedID: &id})
	}
	slices.SortFunc(tokens, func(a, b addedJSON) int {
		return cmp.Or(cmp.Compare(ids[a.Content], ids[b.Content]), strings.Compare(a.Content, b.Content))
	})
	return tokens, nil
}

// extend returns tokenizer.json's added tokens with the configured ones, as transformers adds them on loading.
// A text may come twice, and then the first counts.
func (c configuration) extend(own []addedJSON) []addedJSON {
	flags := map[string]addedJSON{}
	for _, token := range c.listed {
		flags[token.Content] = token
	}
	all := slices.Concat(own, c.listed, c.mentioned)
	for index, token := range own {
		if listed, found := flags[token.Content]; found {
			all[index] = listed
		}
	}
	return all
}

// assume gives a setting the value that the tokenizer's own code would, unless the folder has one.
func (c configuration) assume(name string, value any) {
	if _, found := c.members[name]; !found {
		c.members[name], _ = json.Marshal(value) // a string or a bool
	}
}

// turnsOff reports whether a setting, such as legacy, is false.
func (c configuration) turnsOff(name string) bool { return string(c.members[name]) == "false" }

// asksFor reports whether a setting, such as add_bos_token, is true.
func (c configuration) asksFor(name string) bool { return string(c.members[name]) == "true" }
