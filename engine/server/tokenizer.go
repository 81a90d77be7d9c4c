package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/moeval/moeval/engine/llm"
)

// Tokenizer is a llm.Tokenizer that asks a server. A method without an error to return keeps its failure,
// which every later Encode, and the client's Generate and Close, then return.
type Tokenizer struct {
	client      *Client
	ctx         context.Context
	bos         int32 // -1 if the server adds none
	failure     atomic.Pointer[error]
	hasTemplate func() bool
	replies     *llm.Replies
	ids         sync.Map // of a text that looks like a special token; -1 if it is none
}

func (c *Client) findTokenizer(ctx context.Context) error {
	if c.dialect == OpenAI || c.dialect == Ollama {
		return nil
	}
	bare, err := c.tokenize(ctx, "a", object{})
	var framed []int32
	if err == nil {
		framed, err = c.tokenize(ctx, "a", object{"add_special": true, "add_special_tokens": true})
	}
	if err == nil {
		_, err = c.detokenize(ctx, bare)
	}
	if hidden(err) || err == nil && len(bare) == 0 {
		return nil
	}
	if err != nil {
		return err
	}
	c.tokenizer = &Tokenizer{client: c, ctx: ctx, bos: -1}
	c.tokenizer.hasTemplate = sync.OnceValue(c.tokenizer.findTemplate)
	c.tokenizer.replies = llm.NewReplies(c.tokenizer.renderChat)
	if len(framed) > len(bare) && framed[0] != bare[0] {
		c.tokenizer.bos = framed[0]
	}
	return nil
}

// tokenize takes switches under the names of all dialects, and sends those of its own.
func (c *Client) tokenize(ctx context.Context, text string, switches object) ([]int32, error) {
	body := object{"model": c.model, "prompt": text, "add_special_tokens": false}
	if c.dialect == LlamaServer {
		body = object{"model": c.model, "content": text, "add_special": false, "parse_special": true}
	}
	for name, value := range switches {
		if body[name] != nil {
			body[name] = value
		}
	}
	return c.tokens(ctx, body)
}

func (c *Client) tokens(ctx context.Context, body object) ([]int32, error) {
	var reply struct{ Tokens []int32 }
	err := c.call(ctx, request{url: c.root + "/tokenize", body: body}, &reply)
	return reply.Tokens, err
}

func (c *Client) detokenize(ctx context.Context, ids []int32) (string, error) {
	if len(ids) == 0 {
		return "", nil
	}
	body := object{"model": c.model, "tokens": ids}
	if c.dialect == SGLang {
		body["skip_special_tokens"] = false
	}
	var reply struct{ Content, Prompt, Text string }
	err := c.call(ctx, request{url: c.root + "/detokenize", body: body}, &reply)
	return cmp.Or(reply.Content, reply.Prompt, reply.Text), err
}

// Tokenize implements llm.Server.
func (c *Client) Tokenize(ctx context.Context, text string) ([]int32, error) {
	if c.tokenizer == nil {
		return nil, fmt.Errorf("%s has no /tokenize: %w", c.name, errors.ErrUnsupported)
	}
	return c.tokenizer.checked(c.tokenize(ctx, text, nil))
}

func (t *Tokenizer) failed() error {
	if t == nil || t.failure.Load() == nil {
		return nil
	}
	return *t.failure.Load()
}

func (t *Tokenizer) keep(err error) {
	if err != nil {
		t.failure.CompareAndSwap(nil, new(fmt.Errorf("%s: its tokenizer: %w", t.client.name, err)))
	}
}

func (t *Tokenizer) checked(ids []int32, err error) ([]int32, error) {
	if err != nil {
		return nil, fmt.Errorf("%s: its tokenizer: %w", t.client.name, err)
	}
	return ids, t.failed()
}

// Encode implements llm.Tokenizer.
func (t *Tokenizer) Encode(text string) ([]int32, error) { return t.client.Tokenize(t.ctx, text) }

// EncodePlain fails on the text of a special token, except with llama-server: the others cannot be told to
// read it as text.
func (t *Tokenizer) EncodePlain(text string) ([]int32, error) {
	if t.client.dialect != LlamaServer {
		for _, spelling := range specialSpelling.FindAllString(text, -1) {
			if t.id(spelling) >= 0 {
				return nil, fmt.Errorf("%s cannot read %s as ordinary text: "+
					"take it out, or make one of the models a local one", t.client.name, spelling)
			}
		}
	}
	return t.checked(t.client.tokenize(t.ctx, text, object{"parse_special": false}))
}

// Decode implements llm.Tokenizer.
func (t *Tokenizer) Decode(ids []int32) string {
	text, err := t.client.detokenize(t.ctx, ids)
	t.keep(err)
	return text
}

// specialSpelling is how special tokens are written. No server says which of its tokens are special.
var specialSpelling = regexp.MustCompile(
	`<[|｜][^<>\n]{1,60}[|｜]>|</?s>|<(bos|eos|pad|unk|start_of_turn|end_of_turn)>|\[(/?INST|BOS|EOS|EOT)\]`)

// id returns the token that is spelled so, or -1.
func (t *Tokenizer) id(spelling string) int32 {
	if id, known := t.ids.Load(spelling); known {
		return id.(int32)
	}
	ids, err := t.client.tokenize(t.ctx, spelling, nil)
	t.keep(err)
	if len(ids) != 1 {
		ids = []int32{-1}
	}
	t.ids.Store(spelling, ids[0])
	return ids[0]
}

// DecodePlain goes by the spelling of special tokens.
func (t *Tokenizer) DecodePlain(ids []int32) string {
	text, special := t.Decode(ids), map[int32]bool{}
	for _, spelling := range specialSpelling.FindAllString(text, -1) {
		if !llm.IsThinkingMarker(spelling, func(other string) bool { return t.id(other) >= 0 }) {
			special[t.id(spelling)] = true
		}
	}
	plain := slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return special[id] })
	if len(plain) == len(ids) {
		return text
	}
	return t.Decode(plain)
}

// Piece costs a request, and has U+FFFD in place of a part of a character.
func (t *Tokenizer) Piece(id int32) []byte { return []byte(t.Decode([]int32{id})) }

// AsksAServer implements llm.ServerTokenizer.
func (t *Tokenizer) AsksAServer() {}

// Size implements llm.Tokenizer.
func (t *Tokenizer) Size() int { return cmp.Or(t.client.vocabulary, math.MaxInt32) }

// BOS knows the token only if the server adds it.
func (t *Tokenizer) BOS() (id int32, add bool) { return t.bos, t.bos >= 0 }
