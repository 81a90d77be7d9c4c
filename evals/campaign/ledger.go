package campaign

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/moeval/moeval/engine/server/probe"
)

// A ledger is a list of look-alike records, each a locker's number and code. Ledgers of different seeds share no
// more than their first words, so that one does not answer from another's cache.
type ledger struct{ seed, records int }

// codeMark begins every code, so that one is known wherever it turns up.
const codeMark = "QX"

func (l ledger) locker(at int) int { return 1000 + at }

// code differs between any two of 900,000 records in a row, since its factor shares no divisor with that.
func (l ledger) code(at int) string {
	return fmt.Sprint(codeMark, 100_000+(int64(at)*386_117+int64(l.seed)*52_361+7_919)%900_000)
}

// at is the record at a share of the way, with two neighbours on each side where there are that many.
func (l ledger) at(share float64) int {
	return max(min(2, l.records/2), min(l.records-3, int(share*float64(l.records))))
}

func (l ledger) with(question string) []probe.Object {
	var text strings.Builder
	fmt.Fprintf(&text, "Ledger %d lists lockers and their codes.\n\n", l.seed)
	for at := range l.records {
		fmt.Fprintf(&text, "Locker %d has the code %s.\n", l.locker(at), l.code(at))
	}
	return asked(text.String() + "\n" + question)
}

func (l ledger) askFor(at int) []probe.Object {
	return l.with(fmt.Sprintf("What is the code of locker %d? Answer with the code alone.", l.locker(at)))
}

// sizer finds how many records make a prompt of some length, from the server's own counts.
type sizer struct {
	*trial
	fixed, perRecord float64 // tokens
}

func (s *sizer) calibrate(ctx context.Context) error {
	if s.perRecord > 0 {
		return nil
	}
	sizes := []int{1, min(64, s.serving.ContextLength/48)}
	var counts []float64
	for _, records := range sizes {
		reply, err := s.client.Chat(ctx, probe.Chat{Messages: ledger{0, records}.askFor(0), MaxTokens: 1})
		if err != nil {
			return err
		} else if reply.Usage == nil {
			return unsupported("the reply has no usage, so a prompt's length cannot be known")
		}
		counts = append(counts, float64(reply.Usage.Prompt))
	}
	if counts[1]-counts[0] < float64(sizes[1]-sizes[0]) {
		return fmt.Errorf("its usage counts %.0f prompt tokens for %d records, and %.0f for %d",
			counts[0], sizes[0], counts[1], sizes[1])
	}
	s.perRecord = (counts[1] - counts[0]) / float64(sizes[1]-sizes[0])
	s.fixed = counts[0] - s.perRecord
	return nil
}

// ask sends a chat about a ledger of least to most prompt tokens. It is sent again only if its length is outside
// those, never for its answer.
func (s *sizer) ask(
	ctx context.Context, seed, least, most int, build func(ledger) probe.Chat,
) (l ledger, reply probe.Reply, err error) {
	if err := s.calibrate(ctx); err != nil {
		return l, reply, err
	}
	aim := min(float64(least+most)/2, float64(least)*1.03+s.perRecord)
	for try := range 3 {
		l = ledger{seed + 10*try, max(5, int(math.Round((aim-s.fixed)/s.perRecord)))}
		chat := build(l)
		reply, err = s.countedChat(ctx, chat)
		if err != nil {
			return l, reply, err
		}
		if count := reply.Usage.Prompt; count >= least && (count <= most || l.records == 5) {
			if strings.TrimSpace(reply.Content) == "" && chat.MaxTokens > 1 && !chat.Endless {
				return l, reply, errors.New("the reply has no content")
			}
			return l, reply, nil
		}
		// A server that cuts prompts short must not lead to ever longer ones.
		seen := (float64(reply.Usage.Prompt) - s.fixed) / float64(l.records)
		if seen < s.perRecord*3/4 {
			break
		}
		s.perRecord = seen
	}
	return l, reply, fmt.Errorf("it counts %d tokens in a prompt that was sized for %d to %d",
		reply.Usage.Prompt, least, most)
}
