package files

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// This file knows the names of the parts of a GGUF file that was cut at arbitrary bytes, to fit an upload limit:
// model.gguf.part1of2, or model.gguf-split-a. Unlike shards, the parts have no headers of their own.

// The groups are the whole file's name, and then a number and a total, or a letter.
var pattern = regexp.MustCompile(`^(.*\.(?i:gguf))(?:\.part(\d{1,3})of(\d{1,3})|-split-([a-z]))$`)

// UncutName returns the name of the file that a part was cut from. It returns any other name as it is.
func UncutName(name string) string {
	if groups := pattern.FindStringSubmatch(name); groups != nil {
		return groups[1]
	}
	return name
}

// CutParts returns, in order, the files that make up one file, given the names that are present. name is a part, or the
// whole, which stands for its parts only if it is absent. The result includes any part that is known to be missing.
func CutParts(name string, present []string) []string {
	groups := pattern.FindStringSubmatch(name)
	if groups == nil {
		index := slices.IndexFunc(present, func(other string) bool { return UncutName(other) == name })
		if index < 0 || slices.Contains(present, name) {
			return []string{name}
		}
		groups = pattern.FindStringSubmatch(present[index])
	}
	if groups[4] != "" {
		return lettered(groups[1], present)
	}
	whole, number, total := groups[1], groups[2], groups[3]
	digits := 1
	padded := func(other string) bool { return isPadded(other, whole, total) }
	if number[0] == '0' || slices.ContainsFunc(present, padded) {
		digits = len(total)
	}
	count, _ := strconv.Atoi(total) // the pattern admits only small numbers
	parts := make([]string, max(count, 1))
	for index := range parts {
		parts[index] = fmt.Sprintf("%s.part%0*dof%s", whole, digits, index+1, total)
	}
	return parts
}

// isPadded reports whether a name is that of a part whose number begins with 0, as in part01of12.
func isPadded(name, whole, total string) bool {
	groups := pattern.FindStringSubmatch(name)
	return groups != nil && groups[1] == whole && groups[3] == total && groups[2][0] == '0'
}

// lettered lists parts up to the last that is present, since their names give no total. There are at least two.
func lettered(whole string, present []string) (parts []string) {
	count := 2
	for letter := 'a'; letter <= 'z'; letter++ {
		parts = append(parts, whole+"-split-"+string(letter))
		if slices.Contains(present, parts[len(parts)-1]) {
			count = max(count, len(parts))
		}
	}
	return parts[:count]
}
