package campaign

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/server/probe"
	campaigndoc "github.com/moeval/moeval/results/campaign"
	"github.com/moeval/moeval/results/page"
)

// generating is a runtime block. Its first check sends the requests, and the others read the same replies.
type generating struct {
	*trial
	campaigndoc.GenerationPlan
	replies []probe.Reply // nil unless every request was answered
}

func (t *trial) runtimeSteps() []step {
	g := &generating{trial: t, GenerationPlan: t.cell.Runtime.Generation}
	reading := func(name string, judge func() (string, error)) step {
		return step{name: name, run: func(context.Context) (string, error) {
			if err := g.answered(); err != nil {
				return "", err
			}
			return judge()
		}}
	}
	steps := []step{{name: "tokens", run: g.tokens}}
	if len(g.repeats()) > 0 {
		steps = append(steps, reading("repeat", g.repeat))
	}
	o := t.plan.options
	if g.Speculates() || g.SerialControl != "" || o.ControlURL != "" || o.Recorded != nil {
		control := reading("control", func() (string, error) { return "", g.haveIDs() })
		control.later = g.control
		steps = append(steps, control)
	}
	for _, kind := range []string{campaigndoc.Fresh, campaigndoc.Full, campaigndoc.Partial} {
		if slices.ContainsFunc(g.Requests, func(r campaigndoc.Request) bool { return r.Prefix == kind }) {
			steps = append(steps, reading("prefix_"+kind, func() (string, error) { return g.prefix(kind) }))
		}
	}
	if g.Speculation != "" {
		speculation := reading("speculation", g.speculation)
		speculation.optional = !g.Speculates() // a server that cannot draft need not count drafts
		steps = append(steps, speculation)
	}
	replies := func(context.Context) ([]probe.Reply, error) { return g.replies, g.answered() }
	steps = append(steps, t.movementSteps(replies)...)
	if o.Ref != nil {
		steps = append(steps, step{name: "agreement", run: t.generateGreedily, later: t.agreement})
	}
	return t.served(steps...)
}

func (g *generating) answered() error {
	if g.replies == nil {
		return notRun("a request was not answered")
	}
	return nil
}

func fingerprint(request campaigndoc.Request) string {
	text, _ := json.Marshal(request.Body) // it was read from JSON, and the keys are written in order
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// send puts the requests to a server in order. One that moeval did not start may have seen them before.
func (g *generating) send(
	ctx context.Context, client *probe.Client, running bool,
) (replies []probe.Reply, generations []campaigndoc.Generation, err error) {
	var isolation probe.Isolation
	if running {
		isolation.Salt = rand.Text()
	}
	for _, request := range g.Requests {
		isolation.Fresh = request.Prefix == campaigndoc.Fresh
		reply, err := client.Generate(ctx, request.Body, isolation)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", request.ID, err)
		}
		generation := campaigndoc.Generation{
			ID: request.ID, Fingerprint: fingerprint(request), FinishReason: reply.Finish, Cached: reply.Cached,
			Prompt: append([]int32{}, reply.Prompt...), Completion: append([]int32{}, reply.Completion...),
		}
		if reply.Drafts != nil {
			generation.Drafted, generation.Accepted = &reply.Drafts.Drafted, &reply.Drafts.Accepted
		}
		replies, generations = append(replies, reply), append(generations, generation)
	}
	return replies, generations, nil
}

func (g *generating) haveIDs() error {
	for _, generation := range g.Block.Requests {
		if len(generation.Completion) == 0 {
			return unsupported("the reply to %s has no token ids, and text cannot stand in for them", generation.ID)
		}
	}
	return nil
}

func (g *generating) tokens(ctx context.Context) (detail string, err error) {
	g.replies, g.Block.Requests, err = g.send(ctx, g.client, g.location != "")
	if err := cmp.Or(err, g.haveIDs()); err != nil {
		return "", err
	}
	total := 0
	for i, reply := range g.replies {
		request := g.Requests[i]
		limit, _ := request.Body["max_tokens"].(json.Number).Int64() // the manifest has checked it
		switch usage, count := reply.Usage, len(reply.Completion); {
		case usage == nil || len(reply.Prompt) == 0:
			return "", unsupported("the reply to %s lacks its usage or its prompt's token ids", request.ID)
		case usage.Prompt != len(reply.Prompt) || usage.Completion != count:
			return "", fmt.Errorf("%s has %d prompt and %d completion ids, but its usage counts %d and %d",
				request.ID, len(reply.Prompt), count, usage.Prompt, usage.Completion)
		case count < g.MinimumTokens:
			return "", fmt.Errorf("%s ended after %d tokens, and %d are needed as evidence",
				request.ID, count, g.MinimumTokens)
		case int64(count) > limit:
			return "", fmt.Errorf("%s has %d tokens where %d were allowed", request.ID, count, limit)
		}
		total += len(reply.Completion)
	}
	return fmt.Sprintf("%s gave %s", page.Count(len(g.replies), "request"), page.Count(total, "token")), nil
}

// repeats pairs each request with the first that has the same body.
func (g *generating) repeats() (pairs [][2]int) {
	first := map[string]int{}
	for at, request := range g.Requests {
		if earlier, seen := first[fingerprint(request)]; seen {
			pairs = append(pairs, [2]int{earlier, at})
		} else {
			first[fingerprint(request)] = at
		}
	}
	return pairs
}

func (g *generating) repeat() (string, error) {
	if err := g.haveIDs(); err != nil {
		return "", err
	}
	for _, pair := range g.repeats() {
		first := g.Block.Requests[pair[0]]
		if err := g.compare(g.Block.Requests[pair[1]], first, first.ID); err != nil {
			return "", err
		}
	}
	return "the same tokens in " + page.Count(len(g.repeats()), "repeat"), nil
}

func (g *generating) compare(got, want campaigndoc.Generation, other string) error {
	g.current.Difference = campaigndoc.Compare(got, want)
	if g.current.Difference != nil {
		return errors.New(g.current.Difference.Against(other))
	}
	return nil
}
