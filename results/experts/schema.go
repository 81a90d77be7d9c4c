package experts

import "github.com/moeval/moeval/results/schema"

// The schemas of result.json and profile.json.
var (
	Schema        = schema.Of[Document]("experts", "The result of moeval experts", FormatVersion)
	ProfileSchema = schema.Of[Profile]("profile", "profile.json of moeval experts", ProfileFormatVersion)
)

// AddedLater implements schema.Extended.
func (Document) AddedLater() []string { return []string{"caveats"} }
