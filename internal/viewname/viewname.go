// Package viewname takes apart the names of views, such as prune:24+quant:@recipes/mine.txt, for those that make
// views and those that only show their names.
package viewname

import (
	"regexp"
	"strings"
)

var (
	beginning = regexp.MustCompile(`(?i)^(quant|prune|tiered):`)
	recipe    = regexp.MustCompile(`(?is)^\s*quant:\s*@(.*?)\s*$`)
)

// Is reports whether a model's name is a view's.
func Is(name string) bool { return beginning.MatchString(name) }

// Split returns the views that are chained with "+". In a recipe's path, a "+" that begins no view is part of the path.
func Split(name string) (parts []string) {
	for part := range strings.SplitSeq(name, "+") {
		last := len(parts) - 1
		if last >= 0 && recipe.MatchString(parts[last]) && !Is(strings.TrimSpace(part)) {
			parts[last] += "+" + part
		} else {
			parts = append(parts, part)
		}
	}
	return parts
}

// Recipes returns the paths of the recipes in a model's name.
func Recipes(name string) (paths []string) {
	ReplaceRecipes(name, func(path string) string {
		paths = append(paths, path)
		return path
	})
	return paths
}

// ReplaceRecipes returns a model's name with another text in the place of each recipe's path.
func ReplaceRecipes(name string, replace func(path string) string) string {
	if !Is(name) {
		return name
	}
	parts := Split(name)
	for index, part := range parts {
		if at := recipe.FindStringSubmatchIndex(part); at != nil {
			parts[index] = part[:at[2]] + replace(part[at[2]:at[3]]) + part[at[3]:]
		}
	}
	return strings.Join(parts, "+")
}

var mix = regexp.MustCompile(`^mix:([\d.]+[A-Za-z]+)(?:-experts-([\d.]+[A-Za-z]+))?$`)

// Mix takes apart a name that the command mix gives, such as mix:14GB or mix:2GB-experts-12GB. It is no view that
// a user can name.
func Mix(name string) (size, expertsSize string, is bool) {
	parts := mix.FindStringSubmatch(name)
	if parts == nil {
		return "", "", false
	}
	return parts[1], parts[2], true
}

// IsMix reports whether a model's name is a mix's.
func IsMix(name string) bool { return mix.MatchString(name) }
