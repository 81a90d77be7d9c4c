package label

import "strings"

// Stem returns a model's name without folders or endings, such as "Qwen3-8B-Q4_K_M".
func Stem(source string) string { return parse(source).whole }

// Marked adds a word to a stem, before its format: Qwen3-8B-Q4_K_M becomes Qwen3-8B-REAP24of32-Q4_K_M.
func Marked(stem, mark string) string {
	model := fromStem(stem).model
	if model == "" {
		return strings.TrimSuffix(mark+"-"+stem, "-")
	}
	return model + "-" + mark + stem[len(model):]
}
