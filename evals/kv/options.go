package kv

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/evals/longbench"
	kvdoc "github.com/moeval/moeval/results/kv"
)

// This file says what an evaluation of KV-cache profiles runs: which profiles, at which contexts, on what.

// The parts that can be skipped.
const (
	Instruction = "instruction"
	Arithmetic  = "arithmetic"
	Passkey     = "passkey"
	LongBench   = "longbench"
)

// Parts lists them.
var Parts = []string{Instruction, Arithmetic, Passkey, LongBench}

// When a profile's cache is first read.
const (
	Decode = "decode" // after a dense prefill
	Always = "always" // by the whole prompt
)

// DefaultLimit is the number of instances of each task, and of rows of each of LongBench's.
const DefaultLimit = 3

// Options are an evaluation's own.
type Options struct {
	Contexts []int             // tokens in a prompt; nil for 1024 and 2048, as far as the model allows
	Profiles []Profile         // besides the dense one
	Compress string            // Decode or Always
	Rows     longbench.Options // of which the settings give the paths and the limit

	Text string // a file for backend_truth; "" for the built-in text
	// Sequences are taken from the text for each context. Of each, Scored tokens are forced, and MaxTokens generated.
	Sequences, Scored, MaxTokens int
	Skip                         []string // of Parts
}

// Profile is a name for some settings.
type Profile struct {
	Name, Label string
	Settings    paging.Settings
}

const defaultPresets = 7 // the first ones

var presets = []struct{ name, label, settings string }{
	{"exact", "4-bit, all pages", "codec=affine4"},
	{"shortlist_base", "4-bit, shortlist", "codec=affine4+read=envelope:256:1024:4"},
	{"quality", "4-bit or fp16, by the selector", "codec=affine4+storage=learned"},
	{"systems", "4-bit or fp16, leaning to fp16", "codec=affine4+storage=learned:2"},
	{"learned_selector", "4-bit or fp16, leaning to fp16", "codec=affine4+storage=learned:2"},
	{"q8_0", "llama.cpp's q8_0", "codec=q8_0+rotate=on+tail=packed"},
	{"q4_0", "llama.cpp's q4_0", "codec=q4_0+rotate=on+tail=packed"},
	{"streaming_sink_recent", "4-bit, windows only", "codec=affine4+read=window:256:1024"},
	{"f16", "fp16 pages", "codec=f16"},
	{"f32", "float32 pages", "codec=f32"},
}

// Presets returns the presets' names. The default ones come first.
func Presets() (names []string) {
	for _, p := range presets {
		names = append(names, p.name)
	}
	return names
}

var (
	// named matches NAME=, and setting the start of a list of settings.
	named     = regexp.MustCompile(`^([^=+]*)=(.*)$`)
	setting   = regexp.MustCompile(`(?i)^(codec|keys|values|rotate|tail|storage|read)\s*=`)
	plainName = regexp.MustCompile(`^[\pL\pN_-]+$`)
)

// ParseProfiles reads items of the form [NAME=][PRESET+]SETTINGS, a preset alone, or "default" for the default presets.
// The dense profile, and an item that is repeated, are left out.
func ParseProfiles(items []string) (profiles []Profile, err error) {
	var expanded []string
	for _, item := range items {
		item = strings.TrimSpace(item)
		if item == "default" {
			expanded = append(expanded, Presets()[:defaultPresets]...)
		} else if !strings.EqualFold(item, kvdoc.Dense) {
			expanded = append(expanded, item)
		}
	}
	for _, item := range expanded {
		profile, err := parseProfile(item)
		if err != nil {
			return nil, err
		}
		switch at := slices.IndexFunc(profiles, func(other Profile) bool { return other.Name == profile.Name }); {
		case at < 0:
			profiles = append(profiles, profile)
		case profiles[at].Settings != profile.Settings:
			return nil, fmt.Errorf("two profiles are named %s", profile.Name)
		}
	}
	return profiles, nil
}

func parseProfile(item string) (p Profile, err error) {
	if parts := named.FindStringSubmatch(item); parts != nil && !setting.MatchString(item) {
		p.Name, item = parts[1], parts[2]
		if lower := strings.ToLower(p.Name); lower == kvdoc.Dense || slices.Contains(Presets(), lower) {
			return p, fmt.Errorf("%s is a preset: give your own profile another name", p.Name)
		} else if !plainName.MatchString(p.Name) {
			return p, fmt.Errorf("%q cannot name a profile: use letters, digits, _ and -", p.Name)
		}
	}
	item = strings.ToLower(item)
	if err := checkOnce(item); err != nil {
		return p, err
	}
	settings := item
	if base, more, changed := strings.Cut(item, "+"); !strings.Contains(base, "=") {
		at := slices.Index(Presets(), base)
		if at < 0 {
			return p, fmt.Errorf("%q is no preset: name one of %s, or settings such as codec=q8_0",
				base, strings.Join(Presets(), ", "))
		}
		settings = presets[at].settings
		if changed {
			settings += "+" + more
		} else {
			p.Label = presets[at].label
		}
	}
	p.Name, p.Settings = cmp.Or(p.Name, item), paging.Plain()
	return p, p.Settings.Apply(settings)
}

// checkOnce refuses a profile in which a setting undoes an earlier one. Those of its preset may be changed.
func checkOnce(profile string) error {
	given := map[string]string{}
	for part := range strings.SplitSeq(profile, "+") {
		name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		replaced := []string{name}
		if name == "codec" {
			replaced = append(replaced, "keys", "values")
		}
		for _, other := range replaced {
			if earlier, found := given[other]; found && earlier != value {
				return fmt.Errorf("%q: %s is set twice, to %s and to %s", profile, other, earlier, value)
			}
		}
		given[name] = value
	}
	return nil
}

// The bounds of a context. The least has room for a page and a question.
const leastContext, mostTokens = 2 * paging.Tokens, 1 << 24

// Check names the flag that is wrong, if any.
func (o Options) Check() error {
	for _, context := range o.Contexts {
		if context < leastContext || context > mostTokens {
			return fmt.Errorf("--contexts takes numbers of tokens from %d to %d, not %d",
				leastContext, mostTokens, context)
		}
	}
	for _, part := range o.Skip {
		if !slices.Contains(Parts, part) {
			return fmt.Errorf("--skip takes %s, not %q", strings.Join(Parts, ", "), part)
		}
	}
	if min(o.Sequences, o.Scored, o.MaxTokens) < 1 || max(o.Sequences, o.Scored, o.MaxTokens) > mostTokens {
		return errors.New("--sequences, --scored and --max-tokens must each be at least 1, and of a likely size")
	}
	return nil
}
