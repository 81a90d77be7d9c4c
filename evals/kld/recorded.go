package kld

import (
	"context"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

// PrepareRecorded is Prepare for a ref that is a logits file, whose chunks are the sequences. The request needs no
// data. If it has a source, that gives the text its name, and must be cut into the very same chunks.
func PrepareRecorded(ctx context.Context, request task.Request, text *llm.LogitsText, w *task.Work) error {
	if len(request.Data) > 0 {
		return prepareAndCompare(ctx, request, text, w)
	}
	secondHalf := func(position int) bool { return position > w.Context/2 }
	ids := newFingerprint()
	for _, chunk := range text.Chunks {
		w.Add("", chunk, secondHalf)
		ids.addSequence(chunk)
	}
	w.Data = []results.DataFingerprint{{Source: request.Ref, Fingerprint: ids.sum(false)}}
	return nil
}

func prepareAndCompare(ctx context.Context, request task.Request, text *llm.LogitsText, w *task.Work) error {
	source := request.Data[0]
	request.Limit = len(text.Chunks)
	c := &cutter{Request: request, ctx: ctx, work: w}
	if text.HasBOS {
		c.prefix = text.Chunks[0][:1]
	}
	if err := c.addSource(source); err != nil {
		return err
	}
	if w.Omitted != (stream.Size{}) { // so the plan will refuse the run
		return nil
	}
	for index, chunk := range text.Chunks {
		if index >= len(w.Sequences) || !slices.Equal(w.Sequences[index].Tokens, chunk) {
			return fmt.Errorf("%s does not give the tokens that the logits file %s has in sequence %d, so it is "+
				"another text or another tokenizer: leave out --data to use the file's own",
				source.Path, request.Ref, index)
		}
	}
	return nil
}
