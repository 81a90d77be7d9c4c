package campaign

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/moeval/moeval/engine/server/probe"
)

// windowSlack is how far a server may round its context length up.
const windowSlack = 256

// longSteps are the eight checks of long contexts.
func (t *trial) longSteps() []step {
	s := &sizer{trial: t}
	return []step{
		{name: "needle_start", run: s.needle(1, 0.05)},
		{name: "needle_middle", run: s.needle(2, 0.5)},
		{name: "needle_end", run: s.needle(3, 0.95)},
		{name: "three_needles", run: s.threeNeedles},
		{name: "long_generation", run: t.longGeneration},
		{name: "after_long", run: t.afterLong},
		{name: "near_limit", run: s.nearLimit},
		{name: "over_limit", run: t.overLimit},
	}
}

const needleTokens = 96

func (s *sizer) needle(seed int, share float64) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		least, most := s.cell.EndToEnd.MinimumPrompt, s.serving.ContextLength-needleTokens
		l, reply, err := s.ask(ctx, seed, least, most, func(l ledger) probe.Chat {
			return probe.Chat{Messages: l.askFor(l.at(share)), MaxTokens: needleTokens}
		})
		if err != nil {
			return "", err
		}
		return l.found(l.at(share), reply)
	}
}

// found goes by the digits, which a model may give without the mark.
func (l ledger) found(at int, reply probe.Reply) (string, error) {
	holds := func(at int) bool { return strings.Contains(reply.Content, strings.TrimPrefix(l.code(at), codeMark)) }
	if !holds(at) {
		return "", fmt.Errorf("in %d tokens it answered %q, not %s",
			reply.Usage.Prompt, probe.Excerpt(reply.Content), l.code(at))
	}
	for _, other := range []int{at - 2, at - 1, at + 1, at + 2} {
		if holds(other) {
			return "", fmt.Errorf("beside %s it gave a neighbour's code, %s", l.code(at), l.code(other))
		}
	}
	return fmt.Sprintf("found in %d tokens", reply.Usage.Prompt), nil
}

var fence = regexp.MustCompile("(?s)^```[a-zA-Z]*\\s*(.*?)\\s*```$")

func (s *sizer) threeNeedles(ctx context.Context) (string, error) {
	var want map[string]string
	least, most := s.cell.EndToEnd.MinimumPrompt, s.serving.ContextLength-needleTokens
	_, reply, err := s.ask(ctx, 4, least, most, func(l ledger) probe.Chat {
		a, b, c := l.records/10, l.records/2, l.records*9/10
		want = map[string]string{"a": l.code(a), "b": l.code(b), "c": l.code(c)}
		question := fmt.Sprintf(`Answer with one JSON object alone. It has the code of locker %d under "a", `+
			`of locker %d under "b" and of locker %d under "c".`, l.locker(a), l.locker(b), l.locker(c))
		return probe.Chat{MaxTokens: needleTokens, Messages: l.with(question)}
	})
	if err != nil {
		return "", err
	}
	var got map[string]string
	text := fence.ReplaceAllString(strings.TrimSpace(reply.Content), "$1")
	if err := json.Unmarshal([]byte(text), &got); err != nil || !maps.Equal(got, want) {
		return "", fmt.Errorf("it answered %q, not JSON with a: %s, b: %s and c: %s",
			probe.Excerpt(reply.Content), want["a"], want["b"], want["c"])
	}
	return fmt.Sprintf("all three found in %d tokens", reply.Usage.Prompt), nil
}

func (t *trial) longGeneration(ctx context.Context) (string, error) {
	budget := t.cell.EndToEnd.GenerationTokens
	task := fmt.Sprintf("Write a numbered list of %d tasks for the care of a large garden. "+
		"Put each on a line of its own, which begins with its number and a full stop. "+
		"Make each a different sentence of five to eight words. After the last, write %s.", linesAsked(budget), endMark)
	reply, err := t.countedChat(ctx, probe.Chat{Messages: asked(task), MaxTokens: budget})
	if err != nil {
		return "", err
	}
	return judgeList(reply.Content, reply.Usage.Completion, budget)
}

func (t *trial) afterLong(ctx context.Context) (string, error) {
	q := question{"a sum", asked("What is 31 + 48?" + numberAlone), "79"}
	reply, err := t.countedChat(ctx, probe.Chat{Messages: q.messages, MaxTokens: shortTokens})
	if err != nil {
		return "", err
	} else if strings.Contains(reply.Content, codeMark) || strings.Contains(reply.Content, endMark) {
		return "", fmt.Errorf("an earlier request leaks into its answer: %q", probe.Excerpt(reply.Content))
	} else if most := max(128, t.serving.ContextLength/4); reply.Usage.Prompt > most {
		return "", fmt.Errorf("it counts %d tokens in a prompt of one line", reply.Usage.Prompt)
	}
	return "the answer is right, and nothing leaks into it", q.judge(reply)
}

// sameWindow keeps the limits from being tried on a server whose own lie elsewhere.
func (t *trial) sameWindow(window int) error {
	if want := t.serving.ContextLength; window != 0 && (window < want || window >= want+windowSlack) {
		return fmt.Errorf("the server's context is %d tokens for a request, and the manifest's context_length is %d",
			window, want)
	}
	return nil
}

func (s *sizer) nearLimit(ctx context.Context) (string, error) {
	const word, tokens = "lantern", 24
	window := s.serving.ContextLength
	if err := s.sameWindow(s.client.Window); err != nil {
		return "", err
	}
	_, reply, err := s.ask(ctx, 5, window*82/100, window-tokens-1, func(l ledger) probe.Chat {
		messages := l.with("Leave the ledger aside, and answer with this word alone: " + word)
		return probe.Chat{Messages: messages, MaxTokens: tokens}
	})
	if err == nil && reply.Usage.Window != nil {
		err = s.sameWindow(*reply.Usage.Window)
	}
	if err != nil {
		return "", err
	}
	used := fmt.Sprintf("with %d %% of the context used", reply.Usage.Total*100/window)
	if !strings.Contains(strings.ToLower(reply.Content), word) {
		return "", fmt.Errorf("%s it answered %q, not %s", used, probe.Excerpt(reply.Content), word)
	}
	return "right " + used, nil
}

func (t *trial) overLimit(ctx context.Context) (string, error) {
	if err := t.sameWindow(t.client.Window); err != nil {
		return "", err
	}
	if err := t.takesChats(ctx); err != nil {
		return "", err
	}
	window := t.serving.ContextLength
	words := max(window+512, window*135/100)
	_, err := t.client.Chat(ctx, probe.Chat{Messages: asked(strings.Repeat("river stone ", (words+1)/2)), MaxTokens: 8})
	if err := t.refused(err); err != nil {
		return "", fmt.Errorf("a prompt of %d words, for a context of %d tokens: %w", words, window, err)
	}
	return fmt.Sprintf("a prompt of %d words is refused", words), nil
}
