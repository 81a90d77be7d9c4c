package server

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/moeval/moeval/engine/llm"
)

// facts are what a server says of its weights: each a JSON value, by its name.
type facts map[string]string

// source is where a server tells of its weights. Only named members are taken, since others change with a mere
// restart, such as times and ids, or hold the server's key.
type source struct {
	urls []string // the route's names, the newest first
	read func(reply any) facts
}

// telling is what one route said when the server was opened.
type telling struct {
	url   string
	read  func(reply any) facts
	facts facts
}

func (c *Client) sources() []source {
	members := func(names ...string) func(any) facts {
		return func(reply any) facts { return pick(reply, "", names...) }
	}
	all := []source{{[]string{c.base + "/models"}, c.readListing}}
	switch c.dialect {
	case LlamaServer:
		query := "?model=" + url.QueryEscape(c.model)
		return append(all,
			source{[]string{c.propertiesURL()}, members("model_path", "model_ftype", "chat_template")},
			source{[]string{c.root + "/lora-adapters" + query}, readAdapters})
	case SGLang:
		return append(all,
			source{[]string{c.root + "/model_info", c.root + "/get_model_info"},
				members("model_path", "tokenizer_path", "weight_version", "model_type", "architectures")},
			source{c.serverInfoURLs(),
				members(
					"revision", "quantization", "dtype", "kv_cache_dtype", "lora_paths", "json_model_override_args")})
	case Ollama:
		return append(all, source{[]string{c.root + "/api/tags"}, func(reply any) facts {
			return pick(findEntry(reply, "models", "name", c.model), "ollama ", "digest", "size")
		}})
	}
	return all
}

// pick takes those of an object's members that have a value, and puts a prefix before their names.
func pick(value any, prefix string, names ...string) facts {
	members, _ := value.(object)
	picked := facts{}
	for _, name := range names {
		text, _ := json.Marshal(members[name]) // it was read from JSON
		if !slices.Contains([]string{`null`, `""`, `[]`, `{}`}, string(text)) {
			picked[prefix+name] = string(text)
		}
	}
	return picked
}

// findEntry returns the object in a reply's list whose key has a value, or nil.
func findEntry(reply any, list, key, value string) object {
	members, _ := reply.(object)
	entries, _ := members[list].([]any)
	for _, one := range entries {
		if entry, is := one.(object); is && entry[key] == value {
			return entry
		}
	}
	return nil
}

func (c *Client) readListing(reply any) facts {
	entry := findEntry(reply, "data", "id", c.model)
	found := pick(entry, "", "root", "parent", "digest", "revision", "quantization", "size")
	// The rest of llama-server's meta is the window that it was started with.
	maps.Copy(found,
		pick(entry["meta"], "meta ", "vocab_type", "n_vocab", "n_ctx_train", "n_embd", "n_params", "size", "ftype"))
	if parent, isAdapter := entry["parent"].(string); isAdapter {
		maps.Copy(found, pick(findEntry(reply, "data", "id", parent), "parent's ", "root"))
	}
	return found
}

func readAdapters(reply any) facts {
	found := facts{}
	adapters, _ := reply.([]any)
	for index, adapter := range adapters {
		maps.Copy(found, pick(adapter, fmt.Sprintf("adapter %d ", index), "path", "scale"))
	}
	return found
}

// askOfWeights passes over a route that fails, as one behind a proxy may.
func (c *Client) askOfWeights(ctx context.Context) {
	for _, s := range c.sources() {
		for _, location := range s.urls {
			var reply any
			if c.call(ctx, request{url: location, probe: true}, &reply) == nil {
				c.told = append(c.told, telling{location, s.read, s.read(reply)})
				break
			}
		}
	}
	c.told = slices.DeleteFunc(c.told, func(t telling) bool { return len(t.facts) == 0 })
}

// Fingerprint covers the dialect and the model's name. If the server tells more of its weights, a dash and a
// digest of that follow. The first part is all that runs of the first release have, which knew no Ollama.
func (c *Client) Fingerprint() string {
	dialect := c.dialect
	if dialect == Ollama {
		dialect = OpenAI
	}
	named := fmt.Sprintf("%x", sha256.Sum256([]byte(dialect+"\n"+c.model)))
	if len(c.told) == 0 {
		return named
	}
	var all []facts
	for _, t := range c.told {
		all = append(all, t.facts)
	}
	text, _ := json.Marshal(all) // which sorts the names
	return fmt.Sprintf("%s-%x", named, sha256.Sum256(text))
}

// CheckWeights implements llm.Server. A route that does not answer shows no change.
func (c *Client) CheckWeights(ctx context.Context) error {
	for _, t := range c.told {
		var reply any
		if c.call(ctx, request{url: t.url, probe: true, once: true}, &reply) != nil {
			continue
		}
		now := t.read(reply)
		names := slices.Concat(slices.Sorted(maps.Keys(t.facts)), slices.Sorted(maps.Keys(now)))
		for _, name := range names {
			if now[name] != t.facts[name] {
				return fmt.Errorf("%s %w (its %s differs)", c.name, llm.ErrOtherWeights, name)
			}
		}
	}
	return nil
}
