package evals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/respond"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

// onReplies is KLD in generate mode: the ref replies to the data's prompts, and the models are compared on its replies.
func onReplies(ctx context.Context, settings task.Settings) (*Comparison, error) {
	settings.Protocol = task.OwnProtocol // the other is for plain text
	if err := Begin(&settings); err != nil {
		return nil, err
	}
	settings.Data = task.OrSample(settings.Data)
	var read task.Work
	prompts, err := kld.ReadPrompts(settings, &read)
	if err != nil {
		return nil, err
	}
	return prepare(ctx, &Comparison{Settings: settings, refReplies: true}, func(c *Comparison, _ task.Request) error {
		c.Work.Data, c.Work.Warnings = read.Data, read.Warnings
		c.Record.Settings["protocol"] = settings.Protocol
		return c.planReplies(ctx, prompts)
	})
}

// adviseGeneration tells how data of prompts alone can be measured.
func adviseGeneration(err error) error {
	if errors.Is(err, kld.ErrOnlyPrompts) {
		return fmt.Errorf("%w: kld --mode generate has the ref write the replies", err)
	}
	return err
}

// planReplies shows the runner no model but the ref, so that no coder can bear on its replies: not by its context,
// nor by what its server ignores.
func (c *Comparison) planReplies(ctx context.Context, prompts *kld.Prompts) (err error) {
	if c.served() {
		if err := c.checkServers(ctx); err != nil {
			return err
		}
	}
	if err := c.checkPrompts(prompts.Items()); err != nil {
		return err
	}
	alone, ref := *c.Models, c.Models.Models[0]
	alone.Models = alone.Models[:1]
	if ref.Server != nil {
		ref.Context = ref.Server.Context()
	}
	c.Work.Context = cmp.Or(c.Settings.Context, ref.Context)
	settings := c.Settings
	settings.Context, settings.Samples = c.Work.Context, 1
	settings.MaxTokens = cmp.Or(settings.MaxTokens, kld.ReplyTokens)
	c.runner, err = respond.New(ctx, settings, &alone, results.KLD, prompts, 1)
	if err != nil {
		return err
	}
	if c.served() {
		c.Record.Settings["logprobs-ctx"] = c.scoredContext()
		if err := c.checkOverlong(); err != nil {
			return err
		}
	}
	c.Models.WarnOfGeneration()
	c.runner.AddPrompts(c.Work)
	c.Work.Benchmarks = append(c.Work.Benchmarks, func(int) assemble.Benchmark {
		replies := assemble.Replies{Sampling: c.runner.Sampling(), Replies: c.runner.Replies()}
		return assemble.Benchmark{Name: results.KLD, Replies: &replies}
	})
	c.recordSampling(&alone)
	return nil
}

// checkPrompts refuses those whose replies would be scored after other tokens than the ref wrote them after.
func (c *Comparison) checkPrompts(items []task.Item) error {
	ref, tokenizer := c.Models.Models[0], c.Models.Tokenizer
	hasTools := slices.ContainsFunc(items, func(item task.Item) bool { return llm.HasTools(item.Prompt.Messages) })
	_, asksAServer := tokenizer.(llm.ServerTokenizer)
	switch {
	case hasTools && ref.Server != nil:
		return fmt.Errorf("%s is a server, which hands back tool calls parsed and not as they were written: "+
			"name the ref's files, or take the tools out of the data", ref.Name)
	case hasTools && !tokenizer.HasChatTemplate():
		return errors.New("the ref has no chat template, so it cannot read tools: use its instruction-tuned version")
	case asksAServer:
		// It would fall back on the prompts' bare text.
		_, _, err := tokenizer.EncodeChat([]llm.Message{{Role: "user", Content: "Hello"}})
		return err
	}
	return nil
}

// measureReplies follows the same steps as a benchmark. But here the divergence is all that there is, so whatever
// hinders it ends the run, which then resumes with the replies that it has.
func (c *Comparison) measureReplies(
	ctx context.Context, storage task.Storage,
) (*stream.Job, []stream.Measurement, error) {
	if err := c.runner.Write(ctx, storage); err != nil {
		return nil, nil, err
	}
	for _, reply := range c.runner.Replies() {
		if reply.Error != "" {
			return nil, nil, fmt.Errorf("%s gave no reply to prompt %s: %s",
				c.Models.Models[0].Name, reply.ID, reply.Error)
		}
	}
	return c.measureResponses(ctx)
}
