package page

import "iter"

// Grouping gathers names under keys, such as the runs that share a caveat. The zero value is empty.
type Grouping struct {
	keys  []string
	names map[string][]string
}

// Add puts names under a key.
func (g *Grouping) Add(key string, names ...string) {
	if g.names == nil {
		g.names = map[string][]string{}
	}
	if _, known := g.names[key]; !known {
		g.keys = append(g.keys, key)
	}
	g.names[key] = append(g.names[key], names...)
}

// All gives the keys in the order in which they came, each with its names.
func (g *Grouping) All() iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for _, key := range g.keys {
			if !yield(key, g.names[key]) {
				return
			}
		}
	}
}
