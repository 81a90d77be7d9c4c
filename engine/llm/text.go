package llm

// TextStream encodes one text in parts, and gives the ids of the whole.
type TextStream interface {
	// LastCut returns the last offset inside a piece of the text at which a part may end, or 0 if there is none.
	LastCut(piece string) int
	// Encode returns the ids of the next part, which ends where LastCut allowed, or with the text.
	Encode(part string) ([]int32, error)
}

// Streamer is a Tokenizer whose rules are known, so that it can tell where a text may be cut. A server's are not.
type Streamer interface {
	// NewStream reads a text as Encode does, or if plain is set, as EncodePlain does.
	NewStream(plain bool) TextStream
}

// Chat is a rendered conversation, with one BOS if the template or the tokenizer has it.
type Chat struct {
	IDs []int32
	// Scored marks the tokens of replies: their reasoning, their content and their end of turn.
	Scored []bool
}
