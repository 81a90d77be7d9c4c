package ordered

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Marshal writes a Go value or a tree, indented, with a final newline and no escapes for HTML. A list of
// plain values takes one line. A key that appears twice is an error.
func Marshal(value any) ([]byte, error) {
	tree, err := Tree(value)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err := write(&out, tree, 0); err != nil {
		return nil, err
	}
	out.WriteByte('\n')
	return out.Bytes(), nil
}

func write(out *bytes.Buffer, tree any, depth int) error {
	switch tree := tree.(type) {
	case Object:
		seen := map[string]bool{}
		return writeItems(out, "{}", len(tree), depth, true, func(i int) error {
			if seen[tree[i].Key] {
				return fmt.Errorf("the key %q would appear twice", tree[i].Key)
			}
			seen[tree[i].Key] = true
			if err := write(out, tree[i].Key, depth); err != nil {
				return err
			}
			out.WriteString(": ")
			return write(out, tree[i].Value, depth+1)
		})
	case []any:
		return writeItems(out, "[]", len(tree), depth, slices.ContainsFunc(tree, needsLine), func(i int) error {
			return write(out, tree[i], depth+1)
		})
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(tree); err != nil {
		return err
	}
	out.Truncate(out.Len() - 1) // the encoder's newline
	return nil
}

func needsLine(tree any) bool {
	const sentence = 40
	switch tree := tree.(type) {
	case Object, []any:
		return true
	case string:
		return len(tree) > sentence
	}
	return false
}

func writeItems(out *bytes.Buffer, brackets string, count, depth int, lines bool, item func(int) error) error {
	out.WriteByte(brackets[0])
	for i := range count {
		if i > 0 {
			out.WriteByte(',')
		}
		if lines {
			out.WriteString("\n" + strings.Repeat("  ", depth+1))
		} else if i > 0 {
			out.WriteByte(' ')
		}
		if err := item(i); err != nil {
			return err
		}
	}
	if lines && count > 0 {
		out.WriteString("\n" + strings.Repeat("  ", depth))
	}
	out.WriteByte(brackets[1])
	return nil
}
