package campaign

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/server/probe"
)

// speculation checks that drafts were made and kept, or where speculation is off that none were made.
func (g *generating) speculation() (string, error) {
	var sum probe.Drafts
	counted := false
	for at, reply := range g.replies {
		if reply.Drafts != nil {
			counted = true
			sum.Drafted += reply.Drafts.Drafted
			sum.Accepted += reply.Drafts.Accepted
		}
		if err := g.judgeDraftHead(reply.Summary); err != nil {
			return "", fmt.Errorf("%s: %w", g.Requests[at].ID, err)
		}
	}
	switch {
	case !counted:
		return "", unsupported("no reply counts drafted tokens")
	case !g.Speculates() && sum != probe.Drafts{}:
		return "", fmt.Errorf("it made %d drafts, although speculation is off", sum.Drafted)
	case !g.Speculates():
		return "nothing was drafted", nil
	case sum.Drafted <= 0:
		return "", errors.New("nothing was drafted")
	case sum.Accepted <= 0:
		return "", fmt.Errorf("none of %d drafts was accepted", sum.Drafted)
	case g.replies[0].Summary != nil: // which counts steps, each of several tokens
		return fmt.Sprintf("%d tokens accepted in %d steps", sum.Accepted, sum.Drafted), nil
	case sum.Accepted > sum.Drafted:
		return "", fmt.Errorf("it accepted %d tokens, but drafted only %d", sum.Accepted, sum.Drafted)
	}
	return fmt.Sprintf("%d of %d drafted tokens accepted", sum.Accepted, sum.Drafted), nil
}

// judgeDraftHead checks Llaminar's own account of one request.
func (g *generating) judgeDraftHead(summary *probe.Summary) error {
	if !g.Speculates() {
		return nil
	} else if summary == nil || summary.Speculation == nil {
		if g.Dialect == probe.Llaminar {
			return unsupported("its runtime_summary has no mtp")
		}
		return nil
	}
	s := summary.Speculation
	fixed, err := strconv.Atoi(strings.TrimPrefix(g.Speculation, "depth_"))
	switch {
	case !s.Enabled || s.Bypassed:
		return errors.New("speculation is off or bypassed")
	case g.VerifyMode != "" && s.VerifyMode != "" && s.VerifyMode != g.VerifyMode:
		return fmt.Errorf("its verify_mode is %q, not %s", probe.Excerpt(s.VerifyMode), g.VerifyMode)
	case s.Depth != nil &&
		(s.LeastDepth != nil && *s.Depth < *s.LeastDepth || s.MostDepth != nil && *s.Depth > *s.MostDepth):
		return fmt.Errorf("its depth, %d, is outside its own bounds", *s.Depth)
	case err == nil && s.Depth == nil:
		return unsupported("it does not give its depth")
	case err == nil && *s.Depth != fixed:
		return fmt.Errorf("its depth is %d, not %d", *s.Depth, fixed)
	}
	for _, count := range []struct {
		key   string
		value int
		due   bool
	}{
		{"draft_steps", s.DraftSteps, true}, {"verifier_runs", s.VerifierRuns, true},
		{"verifier_token_count", s.VerifierTokens, true}, {"accepted_tokens", s.Accepted, true},
		{"stochastic_accept_tests", s.AcceptTests, g.VerifyMode == "speculative-sampling"},
		{"depth_policy_updates", s.DepthUpdates, g.Speculation == "dynamic"},
	} {
		if count.due && count.value <= 0 {
			return fmt.Errorf("its %s is %d", count.key, count.value)
		}
	}
	return nil
}
