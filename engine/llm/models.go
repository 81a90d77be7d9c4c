// Package llm is what an evaluation sees of its models, local or served: their tokenizer, chats, sampling and
// responses.
package llm

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/moeval/moeval/engine/chat"
	"github.com/moeval/moeval/engine/mismatch"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/internal/caveat"
)

// Options say how models are reached, and how the engine runs them.
type Options struct {
	stream.Options

	// Download, which may be nil, is told of files as they arrive from the Hub.
	Download func(file string, done, total int64)

	// Stream reads the Hub's weights through a part of Memory, in place of downloading them.
	Stream bool
	// WeightsOnly leaves alone the activations that a checkpoint would have quantised.
	WeightsOnly bool

	// LogitsChunks, unless 0, says that the ref is llama.cpp's logits file, of which at most so many chunks are used.
	LogitsChunks int
	// LeaveOut, unless it is nil, is told of each coder whose files cannot be used, and the others go on without it.
	LeaveOut func(coder string, cause error)

	// Imatrix, unless it is empty, is the path of the importance matrix by which quant: and tiered: round.
	Imatrix string

	// For the coders prune: and tiered:.
	TierPercents [2]float64
	Seed         uint64
	Naming       Naming // of one that is saved

	Concurrency int           // requests in flight to each server; 0 is DefaultConcurrency
	Timeout     time.Duration // that a server may go without answering; 0 is DefaultTimeout, or more for long responses
	Retries     int           // further tries of a request that may yet succeed; 0 is none
}

// What suits most servers. The time-out has room for a long chain of thought.
const (
	DefaultConcurrency = 8
	DefaultTimeout     = time.Hour
	DefaultRetries     = 4
)

// SafelyScored is the most tokens that a server is given to score at once, unless the user asks for more. vLLM sets
// no memory aside for a prompt's logits, and has crashed on less than twice as many.
const SafelyScored = 2048

// Group is a ref and its coders, open and checked against each other.
type Group struct {
	Models []Model // the ref, then the coders
	// Tokenizer is the ref's, or if that is a server, the first local coder's. Its ids mean the same to
	// every local model. Among servers alone it asks the ref, and is nil if the ref has no such endpoints.
	Tokenizer Tokenizer
	// Context is the longest sequence that the Tokenizer's model was made for and every server takes; 0 if none
	// says. Other coders' do not count, or one would change the figures of the rest.
	Context  int
	Warnings []string
	// ImatrixFingerprint is empty unless a view rounds by an imatrix.
	ImatrixFingerprint string
	// Logits is nil unless the ref is llama.cpp's logits file. The Tokenizer is then the first coder's.
	Logits *LogitsText
	// Outgrown says that weights are streamed, and do not fit in the memory for that.
	Outgrown bool
	// Advice returns the ref's.
	Advice func(ctx context.Context) (Advice, error)
	// Rank has the models that are Ranked choose their experts, by the usage of each of the ref's layers. Their
	// networks change in place, and it may add Warnings.
	Rank func([]Usage) error
	// View makes one more view of the ref, which is not among Models and is never ranked.
	View func(name string) (Model, error)
	// CheckWrite says why Write would refuse one of Models, or the folder. It needs no Rank and writes nothing,
	// and it may add Warnings.
	CheckWrite func(model int, dir string) error
	// Write saves a prune: view, after Rank, as a checkpoint in a new or empty folder, and returns the path that
	// names it as a model. progress, which may be nil, is told the share that is done. It may add Warnings.
	Write func(ctx context.Context, model int, dir string, progress func(done float64)) (path string, err error)
	// Preview tells, after Rank, what Write would save. It writes nothing.
	Preview func(model int) Preview
	// Retyping is for a ref that the engine runs.
	Retyping func() Retyping
	Close    func() error
}

// LogitsText is the text whose predictions a logits file holds.
type LogitsText struct {
	// Chunks are the sequences that its model read, all of one length.
	Chunks [][]int32
	// HasBOS says that each begins with BOS, in place of a token of the text.
	HasBOS bool
}

// Usage is what a text asks of one layer, as in stream.Usage. Tiers is a profile's, or nil.
type Usage struct {
	Counts       []int64
	SaliencySums []float64
	Tiers        []uint8
}

// Model is one open model. A server has no Network, Weights, Bytes, Files or StopTokens, and its
// Fingerprint covers what it tells of its weights.
type Model struct {
	stream.Model
	Server     Server  // nil for the built-in engine
	Context    int     // the longest sequence that a checkpoint was made for; 0 if it does not say
	StopTokens []int32 // every id that ends a turn, ascending
	// View says that it is made from the ref. If Ranked too, it has only the right shape until Group.Rank.
	View, Ranked bool
	// Fingerprint covers the settings and samples of the weights. Stored, nil for a server, tells the rest.
	Fingerprint string
	Stored      Stored
	// Mismatches are the settings in which a coder differs from the ref. Control is the ref under those settings;
	// nil if there are none, or its weights cannot run under them. Coders may share one.
	Mismatches []mismatch.Difference
	Control    *stream.Model

	Activations *Activations // nil if it quantises none

	Weights int64 // their number
	Bytes   int64 // their stored size
	// WholeBytes is the size of its files, as the Hub shows it. A view has none.
	WholeBytes int64
	Files      int
	Paths      []string // of those of its files that the operating system holds
	// FileBytes is the size of the weights that are read, which for a view are its ref's. DropViews ends
	// their use in place: see compute.Workspace.UseWeightsInPlace.
	FileBytes int64
	DropViews func()
}

// Activations says what became of the activations that a checkpoint quantises.
type Activations struct {
	Rounded bool     `json:"rounded"` // false under Options.WeightsOnly
	Formats []string `json:"formats"` // such as "NVFP4" or "FP8 by token", in alphabetical order
}

// RoundsActivations reports whether the model runs with quantised activations.
func (m *Model) RoundsActivations() bool { return m.Activations != nil && m.Activations.Rounded }

// Message is one turn of a conversation.
type Message = chat.Message

// Tokenizer turns text into ids and back.
type Tokenizer interface {
	// Encode reads the text of a special token as that token, and EncodePlain as ordinary text.
	// Neither adds BOS.
	Encode(text string) ([]int32, error)
	EncodePlain(text string) ([]int32, error)
	// EncodeChat renders a conversation by the model's template, BOS included, and marks the tokens
	// that the assistant wrote.
	EncodeChat(messages []Message) (ids []int32, assistant []bool, err error)
	// EncodeReplies yields the sequences in which each reply of a conversation is scored once, as the model wrote it:
	// EncodeChat's, or if the template drops reasoning there, one for each reply.
	EncodeReplies(messages []Message) iter.Seq2[Chat, error]
	// EncodePrompt returns what a model reads before it responds: a conversation by its template, with
	// the assistant's header, or plain text; with one BOS if the template or the tokenizer has it.
	EncodePrompt(prompt Prompt) ([]int32, error)
	// OpensThinking reports whether the rendered prompt ends inside a thinking block, so that a
	// response begins with thinking that nothing marks.
	OpensThinking(prompt Prompt) bool
	HasChatTemplate() bool
	Decode(ids []int32) string
	// DecodePlain leaves out special tokens, except those that mark thinking.
	DecodePlain(ids []int32) string
	// Piece is the bytes of one token.
	Piece(id int32) []byte
	// Size is the number of ids; math.MaxInt32 if a server does not say.
	Size() int
	// BOS returns the token that begins a sequence, and whether the model expects it.
	BOS() (id int32, add bool)
}

// ServerTokenizer is a Tokenizer that asks a server. Each call costs a request, and Piece cannot give the bytes
// of a token that is part of a character.
type ServerTokenizer interface {
	Tokenizer
	AsksAServer()
}

// ErrOtherWeights is wrapped by the error of a server that no longer serves the weights that it was opened with.
var ErrOtherWeights = errors.New("now serves other weights than when the run began")

// ErrNoPromptLogProbabilities is wrapped by the error of a server that cannot score a given text.
var ErrNoPromptLogProbabilities = errors.New("gives no log-probabilities for a prompt")

// Server is a model behind an OpenAI-compatible server. It is safe for concurrent use.
type Server interface {
	Generator
	// Dialect is "vllm", "sglang", "llama-server", "ollama", or "openai" for any other.
	Dialect() string
	// Context is the most tokens of a prompt and its response together, and Window the most that Score is sure
	// to take. Both are 0 if the server does not say.
	Context() int
	Window() int
	// Negotiate finds out how the server takes requests like this one, and returns those of its settings that the
	// server would ignore or refuse. It must not be called while Generate runs.
	Negotiate(ctx context.Context, request Request) (ignored []Setting, err error)
	// LongestResponse returns wanted, unless the server does not tell its context and refuses so high a limit.
	// It then returns one that the server takes after a prompt of a few tokens.
	LongestResponse(ctx context.Context, wanted int) int
	// CheckWeights returns an error with ErrOtherWeights if the server now tells of other weights. Generate and
	// Score check after each reply, and stop with that error.
	CheckWeights(ctx context.Context) error
	// Score calls done for each sequence, one call at a time, in any order, with a prediction for each
	// token but the first. A request that finally fails, or an error from done, stops the rest.
	Score(ctx context.Context, sequences [][]int32, topK int,
		done func(index int, predictions []Prediction) error) error
	// Tokenize returns the server's own ids for a text, without BOS. The error wraps
	// errors.ErrUnsupported if it cannot be asked.
	Tokenize(ctx context.Context, text string) ([]int32, error)
}

// Prediction is what a model says of one position.
type Prediction struct {
	LogProbability float64  `saved:"LogProbability"` // of the token that stands there
	Top            []Choice `saved:"Top"`            // the likeliest first, and of equals the lowest id
}

// Choice is a token and its log-probability.
type Choice = stream.Choice

// WarnOfGeneration is for whoever will take the models through many steps.
func (g *Group) WarnOfGeneration() {
	if g.Outgrown {
		g.Warnings = append(g.Warnings, "under --stream each step of generation reads its weights from the Hub again, "+
			"which is very slow: download the model, or use a server"+caveat.Harmless)
	}
}

// StopTokens has those of each model. No fingerprint covers them.
func (g *Group) StopTokens() (ids [][]int32) {
	for _, model := range g.Models {
		ids = append(ids, model.StopTokens)
	}
	return ids
}
