package campaign

import "github.com/moeval/moeval/results/schema"

// The schemas of a campaign's files.
var (
	Schema         = schema.Of[Document]("campaign", "The result of moeval campaign", FormatVersion)
	ExchangeSchema = schema.Of[Exchange]("exchange", "A row of moeval's exchanges.jsonl", FormatVersion)
	BestSchema     = schema.Of[Best]("best", "The best rates that moeval campaign has stored", FormatVersion)
)

// AddedLater implements schema.Extended.
func (Document) AddedLater() []string { return []string{"caveats"} }
