package engine

import (
	"context"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server"
	"github.com/moeval/moeval/engine/stream"
)

func (o *opener) connect(ctx context.Context, name string, options llm.Options) error {
	client, err := server.Open(ctx, name, options)
	if err == nil {
		o.servers[name] = client
	}
	return err
}

func (o *opener) addServer(name string) {
	client := o.servers[name]
	o.limitContext(client.Context())
	model := llm.Model{Model: stream.Model{Name: name}, Server: client, Fingerprint: client.Fingerprint()}
	o.Models = append(o.Models, model)
}

// settleServers follows the last model, when it is known whether any has a tokenizer of its own.
func (o *opener) settleServers() {
	if ref := o.servers[o.Models[0].Name]; o.Tokenizer == nil && ref.Tokenizer() != nil {
		o.Tokenizer = ref.Tokenizer()
	}
	for index := 1; index < len(o.Models) && o.Tokenizer != nil; index++ {
		if o.Models[index].Server != nil {
			o.Models[index].Shared = o.Tokenizer.Size()
		}
	}
}
