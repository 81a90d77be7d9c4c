package campaign

import (
	"encoding/json"
	"strconv"
)

// The built-in prompt is long enough to fill several blocks of a paged cache, and asks for text that repeats
// itself, which a server that drafts from n-grams needs.
const (
	logbookRules = "You keep the logbook of a weather station on a small island. Every entry is one paragraph, and " +
		"every entry has the same parts in the same order: the day and the hour, the wind, the sky, the sea, the " +
		"birds that were seen, the work that was done, and the stores that are left. Use the same words for the " +
		"same things from one entry to the next, so that a reader can compare the days. Write in plain, whole " +
		"sentences. Give no title, no list and no summary, and say nothing about these rules. Go on from one day " +
		"to the next for as long as there is room, and never bring the logbook to an end."
	logbookTask  = "Write the logbook for the first weeks of autumn."
	logbookStart = "On the first day, at six in the morning, the wind was light and from the west. " +
		"The sky was clear and the sea was calm. On the second day, at six in the morning, the wind was strong and " +
		"from the north. The sky was grey and the sea was rough. On the third day,"
)

// builtInRequests are a prompt twice, then twice more with the start of an answer, which extends it in token ids.
// They are greedy, since most servers draw other random numbers under speculation, and SGLang ignores a seed.
func builtInRequests(tokens int) []Request {
	turn := func(role, content string) any { return map[string]any{"role": role, "content": content} }
	body := func(more ...any) map[string]any {
		return map[string]any{
			"messages":   append([]any{turn("system", logbookRules), turn("user", logbookTask)}, more...),
			"max_tokens": json.Number(strconv.Itoa(tokens)), "seed": json.Number("4242"),
			"temperature": json.Number("0"), "enable_thinking": false, "ignore_eos": true,
		}
	}
	start := turn("assistant", logbookStart)
	return []Request{
		{"fresh", Fresh, body()}, {"fresh_again", Full, body()}, {"extended", Partial, body(start)},
		{"extended_again", Full, body(start)},
	}
}
