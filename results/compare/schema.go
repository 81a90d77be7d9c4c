package compare

import (
	"reflect"

	"github.com/moeval/moeval/results/schema"
)

// Schema describes a Comparison with the given types of listings.
func Schema[Pruning, KV any]() schema.Document {
	document := schema.Of[Comparison]("comparison", "The result of a comparison by moeval", FormatVersion)
	document.Hidden = map[string]reflect.Type{"pruning": reflect.TypeFor[Pruning](), "kv": reflect.TypeFor[KV]()}
	return document
}

// AddedLater implements schema.Extended.
func (Comparison) AddedLater() []string { return []string{"caveats"} }
