// Package recipe reads the file that llama-quantize takes as --tensor-type-file, and gives each tensor of a GGUF model
// the type that llama-quantize would.
package recipe

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/kernels/formats"
)

// Recipe is a list of rules, of which the first that matches a tensor's name decides.
type Recipe []Rule

// Rule is one REGEX=TYPE.
type Rule struct {
	Pattern *regexp.Regexp
	Format  *formats.Format
}

// Read takes a recipe from a file.
func Read(path string) (Recipe, error) {
	const limit = 16 << 20 // a rule for each tensor of the largest models takes 100 kB
	text, err := files.Read(path, limit)
	if err != nil {
		return nil, fmt.Errorf("the recipe cannot be read: %w", files.Cause(err))
	}
	return Parse(strings.TrimPrefix(string(text), "\ufeff"))
}

// Parse takes rules that are separated by white space.
func Parse(text string) (recipe Recipe, err error) {
	for item := range strings.FieldsSeq(text) {
		pattern, name, _ := strings.Cut(item, "=")
		if pattern == "" || name == "" {
			return nil, fmt.Errorf("%.60q in the recipe is no REGEX=TYPE: like llama-quantize, it takes no comments, "+
				"and no spaces within a rule", item)
		}
		format, known := formats.ByName(name)
		if !known {
			return nil, fmt.Errorf("%.60q in the recipe is no type of ggml's: use one of %s", name, Encodable())
		}
		compiled, err := regexp.Compile(strings.ToLower(pattern))
		if err != nil {
			return nil, fmt.Errorf("the recipe's pattern %#.200q cannot be used: %w", pattern, err)
		}
		recipe = append(recipe, Rule{compiled, format})
	}
	if recipe == nil {
		return nil, errors.New("the recipe is empty: give it rules such as ffn_down=q6_k")
	}
	return recipe, nil
}

// Encodable lists the block formats that weights can be rounded to.
func Encodable() string {
	var names []string
	for _, format := range formats.All() {
		if format.CanEncode() && format.Group > 0 {
			names = append(names, format.Name)
		}
	}
	return strings.Join(names, ", ")
}

// Fingerprint is a SHA-256 of the rules, in hexadecimal.
func (r Recipe) Fingerprint() string {
	hash := sha256.New()
	for _, rule := range r {
		fmt.Fprintf(hash, "%s=%s\n", rule.Pattern, rule.Format)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
