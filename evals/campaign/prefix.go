package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/server/probe"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

// prefix checks what the cache did for the requests of one kind.
func (g *generating) prefix(kind string) (string, error) {
	var seen []string
	for at, request := range g.Requests {
		if request.Prefix != kind {
			continue
		}
		reply := g.replies[at]
		cached, length := g.cached(reply), len(reply.Prompt)
		if length == 0 && reply.Usage != nil {
			length = reply.Usage.Prompt
		}
		if cached == nil || length == 0 {
			return "", unsupported("the reply to %s does not say how much of its prompt was cached", request.ID)
		}
		counts := fmt.Sprintf("%s reused %d of %d tokens", request.ID, *cached, length)
		if err := cmp.Or(g.judgeReuse(kind, at, *cached, length), g.judgeRestored(kind, reply, length)); err != nil {
			return "", fmt.Errorf("%s: %w", counts, err)
		}
		seen = append(seen, counts)
	}
	return strings.Join(seen, "; "), nil
}

// cached reads a missing count as 0 only on the servers that leave out a 0, once they have shown that they count.
func (g *generating) cached(reply probe.Reply) *int {
	counts := slices.ContainsFunc(g.replies, func(other probe.Reply) bool { return other.Cached != nil })
	if reply.Cached == nil && counts && (g.Dialect == probe.VLLM || g.Dialect == probe.SGLang) {
		return new(0)
	}
	return reply.Cached
}

func (g *generating) judgeReuse(kind string, at, cached, length int) error {
	// Shared is what the prompt has in common with an earlier one, and most with an earlier one and its reply.
	prompt, shared, most, extends := g.replies[at].Prompt, 0, 0, false
	for _, earlier := range g.replies[:at] {
		common := campaigndoc.CommonPrefix(prompt, earlier.Prompt)
		shared = max(shared, common)
		extends = extends || common >= max(len(earlier.Prompt)-replyHeader, len(earlier.Prompt)*3/4)
		most = max(most, campaigndoc.CommonPrefix(prompt, slices.Concat(earlier.Prompt, earlier.Completion)))
	}
	switch {
	case kind == campaigndoc.Fresh && cached != 0 && g.location != "":
		return errors.New("a fresh prompt must reuse none, so restart a server that has seen these requests")
	case kind == campaigndoc.Fresh && cached != 0:
		return errors.New("a fresh prompt must reuse none")
	case kind == campaigndoc.Fresh:
		return nil
	case kind == campaigndoc.Partial && len(prompt) > 0 && !extends:
		return notRun("its prompt does not begin with an earlier request's, so it shows nothing")
	case cached <= 0 && (g.Dialect == probe.VLLM || g.Dialect == probe.SGLang):
		return errors.New("the cache was not used; " +
			"if its blocks are longer than the prompt, as a hybrid model's may be, give longer requests")
	case cached <= 0:
		return errors.New("the cache was not used")
	case cached > length:
		return errors.New("that is more than there are")
	case len(prompt) > 0 && cached > most:
		return fmt.Errorf("the hit is false, as only %d are shared with an earlier request", most)
	case kind == campaigndoc.Full && !g.covers(cached, length):
		return errors.New("that is no full hit")
	case kind == campaigndoc.Partial && cached == length:
		return errors.New("that is no partial hit")
	case kind == campaigndoc.Partial && len(prompt) == 0:
		return unsupported("without the prompt's token ids that cannot be checked")
	case kind == campaigndoc.Partial && !g.covers(cached, shared):
		return fmt.Errorf("%d are shared with an earlier prompt", shared)
	}
	return nil
}

// replyHeader is the most tokens at a prompt's end that a template may write otherwise once a reply follows.
const replyHeader = 16

// covers reports whether a cache reused as much of a prefix as its kind can. Llaminar keeps the last logits, the
// others compute the last token again, and paged caches reuse whole blocks.
func (g *generating) covers(cached, length int) bool {
	if g.Dialect == probe.Llaminar {
		return cached >= length
	} else if cached >= length-1 || g.Dialect == probe.LlamaServer {
		return cached >= length-1
	}
	for block := 2; block <= cached; block++ {
		// A hybrid model's blocks are as large as its recurrent state.
		usual := block&(block-1) == 0 || block > 256 && block%16 == 0
		if usual && cached == (length-1)/block*block {
			return true
		}
	}
	return false
}

// judgeRestored checks Llaminar's own account of a hit.
func (g *generating) judgeRestored(kind string, reply probe.Reply, length int) error {
	if reply.Summary == nil || reply.Summary.Prefix == nil {
		if g.Dialect == probe.Llaminar {
			return unsupported("its runtime_summary has no prefix_cache")
		}
		return nil
	}
	p, hit, full := reply.Summary.Prefix, kind != campaigndoc.Fresh, kind == campaigndoc.Full
	if p.Enabled != nil && !*p.Enabled || p.Bypassed {
		return errors.New("the cache is off or bypassed")
	} else if p.Requested != nil && *p.Requested != length {
		return fmt.Errorf("its requested_tokens is %d", *p.Requested)
	}
	for _, flag := range []struct {
		key            string
		got, want, due bool
	}{
		{"hit", p.Hit, full, true},
		{"partial_hit", p.PartialHit, kind == campaigndoc.Partial, true},
		{"terminal_logits_restored", p.Logits, full, full || !hit},
		{"hybrid_state_restored", p.Recurrent, hit, !hit || g.PrefixState == "hybrid_recurrent"},
		{"mtp_state_restored", p.DraftState, hit, !hit || g.Speculates()},
		{"terminal_hidden_restored", p.Hidden, full, !hit || full && g.Speculates()},
	} {
		if flag.due && flag.got != flag.want {
			return fmt.Errorf("its %s is %t", flag.key, flag.got)
		}
	}
	return nil
}
