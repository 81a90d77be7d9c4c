package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/moeval/moeval/engine/server/probe"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

const shortTokens = 200

func (t *trial) endToEndSteps() []step {
	plan := t.cell.EndToEnd
	steps := []step{{name: "short_answers", run: t.shortAnswers}}
	if plan.ThinkingModes != campaigndoc.NonThinking {
		optional := plan.ThinkingModes == campaigndoc.Optional
		steps = append(steps, step{name: "thinking", optional: optional, run: t.thinking})
	}
	steps = append(steps, step{name: "usage", run: t.usage}, step{name: "streaming", run: t.streaming},
		step{name: "bad_requests", run: t.badRequests})
	steps = append(steps, t.longSteps()...)
	if plan.ToolCalling != campaigndoc.NotApplicable {
		steps = append(steps, t.toolSteps(plan.ToolCalling == campaigndoc.Optional)...)
	}
	steps = append(steps, t.movementSteps(func(ctx context.Context) ([]probe.Reply, error) {
		chat := probe.Chat{Messages: questions[0].messages, MaxTokens: shortTokens, Summary: true}
		reply, err := t.client.Chat(ctx, chat)
		return []probe.Reply{reply}, err
	})...)
	if plan.Planning.Strategy != "" {
		steps = append(steps, step{name: "layout", optional: true, run: func(context.Context) (string, error) {
			return "", unsupported("no route shows a server's layout, so the manifest's planning is not checked")
		}})
	}
	return t.served(steps...)
}

func (t *trial) crossHostSteps() []step {
	if t.location != "" {
		return t.endToEndSteps()
	}
	return []step{{name: readyCheck, run: func(context.Context) (string, error) {
		return "", notRun("moeval provisions no hosts: start this server, and give --cross-host-url")
	}}}
}

type question struct {
	name     string
	messages []probe.Object
	answer   string
}

const (
	numberAlone = " Answer with the number alone."
	stockList   = "You answer questions about a workshop's stock. The red box holds 52 pins. " +
		"The blue box holds 87 pins. The green box is empty. " +
		"The boxes stand on the second shelf, and are counted every morning."
)

func asked(text string) []probe.Object { return []probe.Object{probe.Turn("user", text)} }

func askedOfStock(colour string) []probe.Object {
	question := "How many pins does the " + colour + " box hold?" + numberAlone
	return []probe.Object{probe.Turn("system", stockList), probe.Turn("user", question)}
}

// questions come in this order so that state left by one request would spoil the next.
var questions = []question{
	{"a sum", asked("What is 17 + 26?" + numberAlone), "43"},
	{"recall", []probe.Object{
		probe.Turn("user", "Remember this number: 7391."), probe.Turn("assistant", "I will remember it."),
		probe.Turn("user", "Which number did I ask you to remember?"+numberAlone),
	}, "7391"},
	{"another sum", asked("What is 8 + 5?" + numberAlone), "13"},
	{"a prefix", askedOfStock("red"), "52"},
	{"the same prefix", askedOfStock("blue"), "87"},
}

var (
	numbers  = regexp.MustCompile(`\d+(?:[.,]\d+)*`)
	thinkTag = regexp.MustCompile(`(?i)</think(ing)?>|\[/think\]`)
)

// judge takes the last number as the answer, since a model may restate the question.
func (q question) judge(reply probe.Reply) error {
	found := numbers.FindAllString(reply.Content, -1)
	if thinkTag.MatchString(reply.Content) {
		return fmt.Errorf("%s: the content holds a closing think tag", q.name)
	} else if len(found) == 0 || strings.ReplaceAll(found[len(found)-1], ",", "") != q.answer {
		return fmt.Errorf("%s: it answered %q, not %s", q.name, probe.Excerpt(reply.Content), q.answer)
	}
	return nil
}

// askAll returns how many replies came with reasoning, and what is wrong with the answers.
func (t *trial) askAll(ctx context.Context, thinking bool, tokens int) (reasoned int, wrong, err error) {
	var faults []error
	for _, q := range questions {
		reply, err := t.client.Chat(ctx, probe.Chat{Messages: q.messages, MaxTokens: tokens, Thinking: thinking})
		if err != nil {
			return 0, nil, fmt.Errorf("%s: %w", q.name, err)
		}
		if strings.TrimSpace(reply.Reasoning) != "" || thinkTag.MatchString(reply.Content) {
			reasoned++
		}
		if err := q.judge(reply); err != nil {
			faults = append(faults, err)
		}
	}
	if len(faults) > 0 {
		wrong = fmt.Errorf("%d of %d are wrong; %w", len(faults), len(questions), faults[0])
	}
	return reasoned, wrong, nil
}

func (t *trial) shortAnswers(ctx context.Context) (string, error) {
	reasoned, wrong, err := t.askAll(ctx, false, shortTokens)
	if reasoned > 0 && t.cell.EndToEnd.ThinkingModes == campaigndoc.BothModes {
		wrong = cmp.Or(wrong, errors.New("it reasons although thinking is off"))
	}
	return fmt.Sprintf("all %d are right", len(questions)), cmp.Or(err, wrong)
}

func (t *trial) thinking(ctx context.Context) (string, error) {
	tokens := shortTokens
	if t.Dialect != probe.Llaminar { // which alone takes a budget for thinking
		tokens = min(2048, t.serving.ContextLength/2)
	}
	reasoned, wrong, err := t.askAll(ctx, true, tokens)
	if err == nil && reasoned == 0 {
		err = unsupported("with thinking on, no reply shows any reasoning")
	}
	return fmt.Sprintf("all %d are right, %d with reasoning", len(questions), reasoned), cmp.Or(err, wrong)
}

// countedChat is a chat whose reply has a sound usage.
func (t *trial) countedChat(ctx context.Context, chat probe.Chat) (probe.Reply, error) {
	reply, err := t.client.Chat(ctx, chat)
	return reply, cmp.Or(err, t.checkUsage(reply, chat.MaxTokens))
}

// checkUsage checks a reply's usage against itself and against the request's limit.
func (t *trial) checkUsage(reply probe.Reply, limit int) error {
	switch u := reply.Usage; {
	case u == nil:
		return unsupported("the reply has no usage")
	case u.Prompt <= 0 || u.Completion <= 0 || u.Total != u.Prompt+u.Completion:
		return fmt.Errorf("its usage does not add up: %d prompt and %d completion tokens, %d in all",
			u.Prompt, u.Completion, u.Total)
	case u.Completion > limit:
		return fmt.Errorf("it gave %d tokens where %d were allowed", u.Completion, limit)
	case t.Dialect == probe.Llaminar && (u.Window == nil || u.Used == nil):
		return errors.New("its usage lacks context_window or context_used")
	case u.Used != nil && u.Window != nil && (*u.Used < u.Prompt || *u.Used > *u.Window):
		return fmt.Errorf("its context_used is %d, with %d prompt tokens and a window of %d",
			*u.Used, u.Prompt, *u.Window)
	}
	return nil
}

const countingTask = "Count from 1 to 40, with commas between the numbers."

func (t *trial) usage(ctx context.Context) (string, error) {
	const few = 4
	whole := probe.Chat{Messages: questions[0].messages, MaxTokens: shortTokens}
	for _, chat := range []probe.Chat{whole, {Messages: asked(countingTask), MaxTokens: few}} {
		reply, err := t.countedChat(ctx, chat)
		if err != nil {
			return "", err
		}
		// A reply may end of itself on its last allowed token, but counting to 40 takes more than a few.
		count := reply.Usage.Completion
		cut := count == chat.MaxTokens
		fits := cut && reply.Finish == "length" || reply.Finish == "stop" && (!cut || count != few)
		if !fits {
			return "", fmt.Errorf("its finish reason is %q after %d of %d tokens",
				probe.Excerpt(reply.Finish), count, chat.MaxTokens)
		}
	}
	return "the counts add up, and the finish reasons fit them", nil
}

func (t *trial) streaming(ctx context.Context) (string, error) {
	// The first only fills the prefix cache, so that the two that are compared are computed alike.
	var replies [3]probe.Reply
	for i := range replies {
		var err error
		replies[i], err = t.client.Chat(ctx, probe.Chat{Messages: asked(countingTask), MaxTokens: 48, Stream: i == 2})
		if err != nil {
			return "", err
		}
	}
	plain, streamed := replies[1], replies[2]
	if strings.TrimSpace(streamed.Content+streamed.Reasoning) == "" {
		return "", errors.New("the stream holds no text")
	}
	if strings.TrimSpace(plain.Content) != strings.TrimSpace(streamed.Content) || plain.Finish != streamed.Finish {
		return "", fmt.Errorf("the stream gives %q (%s), and the plain reply %q (%s)", probe.Excerpt(streamed.Content),
			probe.Excerpt(streamed.Finish), probe.Excerpt(plain.Content), probe.Excerpt(plain.Finish))
	}
	return "the stream is well formed, and equals the plain reply", nil
}

func (t *trial) badRequests(ctx context.Context) (string, error) {
	if err := t.takesChats(ctx); err != nil {
		return "", err
	}
	err := t.client.SendBroken(ctx, `{"messages": [{"role": `)
	// llama-server reports JSON that it cannot parse as an error of its own, but names the cause.
	refusal, refused := errors.AsType[*probe.Refusal](err)
	namesCause := refused && refusal.Described && strings.Contains(refusal.Message, "parse_error")
	if t.Dialect != probe.LlamaServer || !namesCause {
		if err := t.refused(err); err != nil {
			return "", fmt.Errorf("broken JSON: %w", err)
		}
	}
	if err := t.refused(t.client.SendEmpty(ctx)); err != nil {
		return "", fmt.Errorf("a chat without messages: %w", err)
	}
	return "broken JSON and a chat without messages are refused", nil
}

// takesChats comes before a refusal is counted, which shows nothing of a server that refuses everything.
func (t *trial) takesChats(ctx context.Context) error {
	if _, err := t.client.Chat(ctx, probe.Chat{Messages: questions[0].messages, MaxTokens: 1}); err != nil {
		return fmt.Errorf("a sound request: %w", err)
	}
	return nil
}

// refused returns nil if an error is a server's proper answer to a bad request.
func (t *trial) refused(err error) error {
	switch refusal, is := errors.AsType[*probe.Refusal](err); {
	case err == nil:
		return errors.New("it was accepted")
	case !is:
		return err
	case refusal.Status != http.StatusBadRequest && refusal.Status != http.StatusUnprocessableEntity:
		return fmt.Errorf("the status should be 400, but is %w", err)
	case !refusal.Described:
		return fmt.Errorf("the refusal is no error in JSON: %w", err)
	case t.Dialect == probe.Llaminar && refusal.Type != "invalid_request_error":
		return fmt.Errorf("the error's type is %q, not invalid_request_error", probe.Excerpt(refusal.Type))
	}
	return nil
}
