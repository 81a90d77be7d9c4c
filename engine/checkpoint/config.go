package checkpoint

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Config is settings as encoding/json decodes them. It remembers which were read. A getter that takes
// several keys takes them as spellings of one setting; a null or an empty object is an absent key.
type Config struct {
	values   map[string]any
	path     string            // of a nested object, with a final dot
	spelling map[string]string // a key's name in the file, where that differs
	read     map[string]bool
	children []*Config
	owner    *Checkpoint
}

func newConfig(owner *Checkpoint, path string, values map[string]any) *Config {
	return &Config{values: values, path: path, spelling: map[string]string{}, read: map[string]bool{}, owner: owner}
}

// Name returns a key as the user will find it in the file.
func (c *Config) Name(key string) string {
	if spelt, ok := c.spelling[key]; ok {
		return spelt
	}
	return c.path + key
}

// SetDefaults gives values to keys that are absent. A null stays null.
func (c *Config) SetDefaults(defaults map[string]any) {
	for key, value := range defaults {
		if _, present := c.values[key]; !present {
			c.values[key], c.read[key] = value, true
		}
	}
}

// Set gives a key a value, where GGUF says the same thing in another way.
func (c *Config) Set(key string, value any) { c.values[key] = value }

// Rename gives a setting the key under which it is read, where a family or a container has another.
func (c *Config) Rename(old, key string) {
	if found, value := c.find([]string{key, old}); found == old {
		c.values[key], c.spelling[key] = value, c.Name(old)
	}
	delete(c.values, old)
}

// Keys lists the settings that are there, in order.
func (c *Config) Keys() []string { return slices.Sorted(maps.Keys(c.values)) }

// Blank returns settings that have no values.
func (c *Config) Blank() *Config { return newConfig(c.owner, c.path, map[string]any{}) }

// Ignore marks settings as known to have no effect.
func (c *Config) Ignore(keys ...string) {
	for _, key := range keys {
		c.read[key] = true
	}
}

func (c *Config) find(keys []string) (found string, value any) {
	c.Ignore(keys...)
	for _, key := range keys {
		switch other := c.values[key]; {
		case other == nil, reflect.DeepEqual(other, map[string]any{}):
		case value == nil:
			found, value = key, other
		case !reflect.DeepEqual(value, other):
			c.owner.Failf("settings %s = %s and %s = %s contradict each other: keep one",
				c.Name(found), show(value), c.Name(key), show(other))
		}
	}
	return found, value
}

func show(value any) string {
	text, err := json.Marshal(value)
	if err != nil || len(text) > 80 {
		return fmt.Sprintf("%.77v...", fmt.Sprint(value))
	}
	return string(text)
}

func get[T any](c *Config, fallback T, expected string, valid func(T) bool, keys []string) T {
	key, value := c.find(keys)
	if value == nil {
		return fallback
	}
	typed, ok := value.(T)
	if !ok || valid != nil && !valid(typed) {
		c.owner.Failf("setting %s is %s, but must be %s", c.Name(key), show(value), expected)
		return fallback
	}
	return typed
}

// Has reports whether a setting has a value.
func (c *Config) Has(keys ...string) bool {
	_, value := c.find(keys)
	return value != nil
}

// Is reports whether a setting has a given value.
func (c *Config) Is(key string, value any) bool { return reflect.DeepEqual(c.values[key], value) }

// IsText reports whether a setting is a string, where it may also be something else.
func (c *Config) IsText(key string) bool {
	_, is := c.values[key].(string)
	return is
}

// IsList reports whether a setting is a list, where it may also be one value for all layers.
func (c *Config) IsList(key string) bool {
	_, is := c.values[key].([]any)
	return is
}

// Null reports whether a setting is there and is null, which can differ from its default.
func (c *Config) Null(key string) bool {
	value, present := c.values[key]
	return present && value == nil
}

// Number returns a finite number.
func (c *Config) Number(fallback float64, keys ...string) float64 {
	return get(c, fallback, "a number", func(value float64) bool { return value-value == 0 }, keys)
}

// Positive returns a number above 0. It and its inverse fit the float32 in which models compute.
func (c *Config) Positive(fallback float64, keys ...string) float64 {
	return get(c, fallback, "a number from 1e-38 to 1e38", positive, keys)
}

func positive(value float64) bool { return value >= 1e-38 && value <= 1e38 }

// Require fails if a setting has no value.
func (c *Config) Require(keys ...string) {
	if !c.Has(keys...) {
		c.owner.Failf("setting %s is missing", c.Name(keys[0]))
	}
}

func whole(value float64) bool {
	return value >= 0 && value <= math.MaxInt32 && value == math.Trunc(value)
}

// Integer returns a whole number from 0.
func (c *Config) Integer(fallback int, keys ...string) int {
	return int(get(c, float64(fallback), "a whole number", whole, keys))
}

// SizeOr returns a whole number from 1.
func (c *Config) SizeOr(fallback int, keys ...string) int {
	valid := func(value float64) bool { return whole(value) && value > 0 }
	return int(get(c, float64(max(fallback, 1)), "a whole number above 0", valid, keys))
}

// Size returns a whole number from 1, which must be there.
func (c *Config) Size(keys ...string) int {
	c.Require(keys...)
	return c.SizeOr(1, keys...)
}

// Flag returns true or false.
func (c *Config) Flag(fallback bool, keys ...string) bool {
	return get(c, fallback, "true or false", nil, keys)
}

// Text returns a string.
func (c *Config) Text(fallback string, keys ...string) string {
	return get(c, fallback, "a string", nil, keys)
}

// Object returns nested settings, which are empty if there are none.
func (c *Config) Object(keys ...string) *Config {
	key, _ := c.find(keys)
	index := slices.IndexFunc(c.children, func(child *Config) bool { return child.path == c.path+key+"." })
	if index >= 0 {
		return c.children[index]
	}
	child := newConfig(c.owner, c.path+key+".", maps.Clone(get(c, map[string]any{}, "an object", nil, keys)))
	child.spelling = c.spelling
	c.children = append(c.children, child)
	return child
}

// Only refuses a setting that has none of the values that are implemented.
func (c *Config) Only(key string, implemented ...any) {
	_, value := c.find([]string{key})
	matches := func(known any) bool { return reflect.DeepEqual(known, value) }
	if value != nil && !slices.ContainsFunc(implemented, matches) {
		c.Refuse(key)
	}
}

// Refuse fails because a setting's value is not implemented.
func (c *Config) Refuse(key string) {
	c.owner.Failf("setting %s = %s is not implemented for %s models, and ignoring it could give wrong numbers",
		c.Name(key), show(c.values[key]), c.owner.Architecture)
}

// Published configurations carry all sorts of keys. Those that nothing read are sorted by name:
// known not to touch a forward pass, likely to touch it, or unknown.
var (
	harmless = regexp.MustCompile(`^_|dropout|pdrop|_token_(id|index)s?$|_version$|aux|jitter|` +
		`^output_(router_logits|attentions|hidden_states|scores)$|^unsloth|_penalty$|` +
		`^(architectures|auto_map|model_type|(torch_)?dtype|initializer_range|init_std|use_cache|pretraining_tp|` +
		`is_llama_config|transformers\.js_config|attn_impl(ementation)?|use_flash_attn|ep_size|return_dict|` +
		`do_sample|temperature|top_k|top_p|max_length|max_new_tokens|min_length|num_beams|num_beam_groups|` +
		`num_return_sequences|id2label|label2id|typical_p|tokenizer_class|model_name|gradient_checkpointing|` +
		`cache_implementation|tie_encoder_decoder|finetuned|model_max_length|is_decoder|use_bfloat16|seed)$`)
	mathematical = regexp.MustCompile(`rope|rotary|alibi|position|window|attn|attention|cap|clip|clamp|scal|` +
		`multiplier|factor|norm|bias|(^|_)act|expert|moe|rout|gat(e|ing)|topk|layer|head|sink|spars|index|quant|` +
		`residual|swiglu|logit|eps|causal|qk|pooling|scor|softmax|ffn|mlp|` +
		`(^|_)(dsa|nsa|moba|swa|mla|nope|yarn|ntk|mup)(_|$)`)
	// Most settings change nothing when they are false or 0. These switch off what every family does.
	onByDefault = regexp.MustCompile(`causal|^(use|apply)_(rope|rotary)|^scale_(attn|attention|qk)`)
)

func neutral(value any) bool {
	if value == nil {
		return true
	}
	reflected := reflect.ValueOf(value)
	collection := reflected.Kind() == reflect.Slice || reflected.Kind() == reflect.Map
	return reflected.IsZero() || collection && reflected.Len() == 0
}

func (c *Config) checkUnread() {
	var unknown []string
	for _, key := range c.Keys() {
		switch value := c.values[key]; {
		case c.read[key] || harmless.MatchString(key) ||
			neutral(value) && (value == nil || !onByDefault.MatchString(key)):
		case c.path != "" || mathematical.MatchString(key):
			c.Refuse(key)
		default:
			unknown = append(unknown, c.Name(key))
		}
	}
	if len(unknown) > 0 {
		c.owner.Notef("ignoring unknown settings: %s", strings.Join(unknown, ", "))
	}
	for _, child := range c.children {
		child.checkUnread()
	}
}

// Summary is the settings that can touch a forward pass, in a form that serves as a fingerprint.
func (c *Config) Summary() string {
	values := maps.Clone(c.values)
	maps.DeleteFunc(values, func(key string, value any) bool {
		// A family that reads the end token's id separates its n-grams by it.
		return value == nil || !c.read[key] || harmless.MatchString(key) && key != "eos_token_id"
	})
	return fmt.Sprint(values) // which sorts keys
}
