package kv

import "github.com/moeval/moeval/results/schema"

// Schema describes result.json.
var Schema = schema.Of[Document]("kv", "The result of moeval kv", FormatVersion)

// AddedLater implements schema.Extended.
func (Setup) AddedLater() []string { return []string{"caveats"} }
