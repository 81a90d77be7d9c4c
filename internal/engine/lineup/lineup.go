// Package lineup is what an evaluation sees of its models.
package lineup

import "github.com/moeval/moeval/internal/engine/stream"

// Lineup is a ref and its coders, open and checked against each other.
type Lineup struct {
	Models []Model // the ref, then the coders
	// Tokenizer is the ref's. Its ids mean the same to every coder.
	Tokenizer Tokenizer
	Context   int // the longest sequence that every model was made for; 0 if none says
	Warnings  []string
	Close     func() error
}

// Model is one open model.
type Model struct {
	stream.Model
	Fingerprint string
	Weights     int64 // their number
	Bytes       int64 // their stored size
	Files       int
}

// Message is one turn of a conversation.
type Message struct{ Role, Content, Reasoning string }

// Tokenizer turns text into ids and back.
type Tokenizer interface {
	// Encode reads the text of a special token as that token, and EncodePlain as ordinary text.
	// Neither adds BOS.
	Encode(text string) ([]int32, error)
	EncodePlain(text string) ([]int32, error)
	// EncodeChat renders a conversation by the model's template, BOS included, and marks the tokens
	// that the assistant wrote.
	EncodeChat(messages []Message) (ids []int32, assistant []bool, err error)
	HasChatTemplate() bool
	Decode(ids []int32) string
	// Piece is the bytes of one token.
	Piece(id int32) []byte
	Size() int
	// BOS returns the token that begins a sequence, and whether the model expects it.
	BOS() (id int32, add bool)
}
