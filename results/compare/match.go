package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

const lowerBounds = "a KLD over a server's top tokens is only a lower bound"

// mismatches lists why r may not be ranked with an earlier run of the same benchmark.
func (r *run) mismatches(earlier *run) (reasons []string) {
	differ := func(what, own, theirs string) {
		if own != theirs && own != "" && theirs != "" {
			reasons = append(reasons, fmt.Sprintf("another %s (%s, not %s)", what, own, theirs))
		}
	}
	differ("mode", r.block.Mode, earlier.block.Mode)
	differ("protocol", r.document.Protocol, earlier.document.Protocol)
	if !likeExact(r.document.Precision) || !likeExact(earlier.document.Precision) {
		differ("precision", r.document.Precision, earlier.document.Precision)
	}
	if r.document.FormatVersion == 0 || earlier.document.FormatVersion == 0 {
		differ("ref", r.document.BaseModel, earlier.document.BaseModel)
		return append(reasons,
			"a document that moeval did not write cannot be shown to have the same tokens, protocol and precision")
	}
	if r.generates() != earlier.generates() {
		return reasons
	}

	own, theirs := r.fingerprints().Ref, earlier.fingerprints().Ref
	refKnown := own != "" && theirs != ""
	// A server's fingerprint begins with the whole one that the first release gave it.
	if strings.HasPrefix(own, theirs+"-") || strings.HasPrefix(theirs, own+"-") {
		own = theirs
	}
	otherRef := refKnown && (own != theirs || r.otherRefWeights(earlier))
	switch {
	case !otherRef:
	case r.document.BaseModel != earlier.document.BaseModel:
		differ("ref", r.document.BaseModel, earlier.document.BaseModel)
	case r.roundsRef() != earlier.roundsRef():
		reasons = append(reasons, "another ref (its activations were rounded in only one run: see --weights-only)")
	default:
		reasons = append(reasons, "another ref (other files under the name "+r.document.BaseModel+")")
	}
	dataKnown := true
	if r.generates() {
		reasons = append(reasons, r.otherProblems(earlier)...)
		differ("sampling", r.sampling(), earlier.sampling())
		differ("list of stop texts", r.stops(), earlier.stops())
		differ("time limit in seconds", r.setting("time-limit"), earlier.setting("time-limit"))
	} else {
		var same bool
		same, dataKnown = r.sameTokens(earlier)
		if dataKnown && !same {
			reasons = append(reasons, r.otherTokens(earlier))
		}
		if r.entry.LowerBound != earlier.entry.LowerBound {
			reasons = append(reasons, lowerBounds)
		}
	}
	if reasons == nil && (!refKnown || !dataKnown) && !r.sameRefFigures(earlier) {
		differ("ref", r.document.BaseModel, earlier.document.BaseModel)
		differ("data source", r.block.DataSource, earlier.block.DataSource)
		reasons = append(reasons, "the ref's own figures differ, so without the runs' whole folders ref and data "+
			"cannot be shown to be the same")
	}
	return reasons
}

// likeExact reports whether a precision has a mean KLD that can stand beside exact's.
func likeExact(precision string) bool { return precision == "auto" || precision == "exact" }

// otherRefWeights is for refs whose samples are the same. Where checksums cannot tell, as for a run of the first
// release, the ref's own perplexity does.
func (r *run) otherRefWeights(other *run) bool {
	sameTokens, _ := r.sameTokens(other)
	if r.document.BaseModelIsLogits && !sameTokens { // its checksum covers only the chunks that a run used
		return false
	}
	own, theirs := r.fingerprints().Weights, other.fingerprints().Weights
	if len(own) > 0 && len(theirs) > 0 {
		if same, known := own[0].Same(theirs[0]); known {
			return !same
		}
	}
	sameArithmetic := likeExact(r.document.Precision) == likeExact(other.document.Precision)
	if !sameTokens || !sameArithmetic || r.entry.LowerBound || r.block.Divergence == nil ||
		other.block.Divergence == nil {
		return false
	}
	// Other kernels move a perplexity, above all where they tip a router's choice or an activation's rounding.
	tolerance := 1e-2
	if r.record.Engine() == other.record.Engine() && r.roundsRefAlike(other) {
		tolerance = 1e-6
	} else if likeExact(r.document.Precision) {
		tolerance = roundedRefTolerance
	}
	return math.Abs(r.block.Overall.Ref-other.block.Overall.Ref) > tolerance*r.block.Overall.Ref
}

func (r *run) generates() bool { return r.block.Generation != nil }

func (r *run) fingerprints() results.Fingerprints {
	return cmp.Or(r.record, &results.Run{}).Fingerprints
}

// setting is empty if it is unknown or unset.
func (r *run) setting(name string) string {
	if r.record == nil || r.record.Settings[name] == nil {
		return ""
	}
	return fmt.Sprint(r.record.Settings[name])
}

// sampling leaves out the seed: another one gives other draws of the same experiment.
func (r *run) sampling() string {
	settings := r.block.Generation.Sampling
	text := page.Count(r.block.Generation.Samples, "sample") + fmt.Sprintf(", temperature %v", settings.Temperature)
	if settings.Temperature > 0 {
		text += fmt.Sprintf(", top-p %v, top-k %d", settings.TopP, settings.TopK)
	}
	if settings.Temperature > 0 && settings.MinP > 0 {
		text += fmt.Sprint(", min-p ", settings.MinP)
	}
	if settings.RepetitionPenalty > 0 {
		text += fmt.Sprint(", repetition penalty ", settings.RepetitionPenalty)
	}
	// A limit beyond the context never binds.
	if context, err := strconv.Atoi(r.setting("ctx")); err == nil && context > 0 {
		settings.MaxTokens = min(settings.MaxTokens, context)
	}
	if settings.MaxTokens > 0 {
		text += ", up to " + page.Count(settings.MaxTokens, "token")
	}
	if settings.ReasoningEffort != "" {
		text += ", reasoning effort " + settings.ReasoningEffort
	}
	if settings.Thinking != nil {
		text += fmt.Sprint(", thinking ", *settings.Thinking)
	}
	return text
}

// stops is empty if they are unknown.
func (r *run) stops() string {
	if r.record == nil {
		return ""
	}
	if listed := r.setting("stop"); listed == "" || listed == "[]" {
		return "none"
	}
	return fmt.Sprintf("%q", r.record.Settings["stop"])
}

func (r *run) sameTokens(other *run) (same, known bool) {
	// The fingerprint also covers tokens that are not scored, such as a chat's prompts; but a suite has one for
	// both its benchmarks.
	own, theirs := r.fingerprints().TokenIDs, other.fingerprints().TokenIDs
	fingerprinted := own != "" && theirs != "" && len(r.document.Blocks()) == 1 && len(other.document.Blocks()) == 1
	switch {
	case fingerprinted && own != theirs, r.block.ScoredTokens != other.block.ScoredTokens:
		return false, true
	case r.tokens != "" && other.tokens != "":
		return r.tokens == other.tokens, true
	}
	fingerprinted = fingerprinted && r.block.Replies == nil // it does not cover what the ref was yet to write
	return fingerprinted, fingerprinted
}

func (r *run) otherTokens(earlier *run) string {
	own, theirs := r.setting("ctx"), earlier.setting("ctx")
	switch {
	case r.block.DataSource != earlier.block.DataSource:
		return fmt.Sprintf("other data (%s, not %s)", r.block.DataSource, earlier.block.DataSource)
	case r.block.Replies != nil && earlier.block.Replies != nil &&
		r.fingerprints().TokenIDs == earlier.fingerprints().TokenIDs:
		return otherReplies(r.block.Replies.Sampling.Words(), earlier.block.Replies.Sampling.Words())
	case own != theirs && own != "" && theirs != "":
		return fmt.Sprintf("other tokens (--ctx %s, not %s)", own, theirs)
	case r.block.ScoredTokens != earlier.block.ScoredTokens:
		return fmt.Sprintf("other data (%s, not %s)",
			page.Count(r.block.ScoredTokens, "scored token"), page.Thousands(earlier.block.ScoredTokens))
	}
	return "other data (other tokens under the name " + r.block.DataSource + ")"
}

// otherReplies takes how each run drew them.
func otherReplies(own, theirs string) string {
	if own == theirs {
		return "other replies of the ref"
	}
	return fmt.Sprintf("other replies of the ref (%s; not %s)", own, theirs)
}

func (r *run) otherProblems(earlier *run) []string {
	switch {
	case len(r.problems) != len(earlier.problems):
		return []string{fmt.Sprintf("other data (%s, not %d)",
			page.Count(len(r.problems), "problem"), len(earlier.problems))}
	case otherData(r.fingerprints().Data, earlier.fingerprints().Data) &&
		len(r.document.Blocks()) == len(earlier.document.Blocks()),
		!slices.EqualFunc(r.problems, earlier.problems, func(a, b problem) bool {
			return a.ID == b.ID && a.Gold == b.Gold && a.task == b.task
		}):
		return []string{"other data (other problems)"}
	case !slices.EqualFunc(r.problems, earlier.problems, func(a, b problem) bool {
		return a.Truncated == b.Truncated &&
			(!a.Truncated || r.record == nil || earlier.record == nil || r.setting("ctx") == earlier.setting("ctx"))
	}):
		return []string{"prompts cut to another length"}
	}
	return nil
}

// otherData goes by content, whatever the files were called. It is false if either list is unknown.
func otherData(a, b []results.DataFingerprint) bool {
	return len(a) > 0 && len(b) > 0 && !slices.EqualFunc(a, b, func(a, b results.DataFingerprint) bool {
		return a.Fingerprint == b.Fingerprint
	})
}

// sameRefFigures stands in for fingerprints. Another ref or other tokens would change an unrounded perplexity.
func (r *run) sameRefFigures(other *run) bool {
	if r.generates() {
		return r.document.BaseModel == other.document.BaseModel && r.sameRefAnswers(other)
	}
	if r.block.Divergence == nil || other.block.Divergence == nil {
		return false
	}
	own, theirs := r.block.Overall.Ref, other.block.Overall.Ref
	tolerance := 1e-12
	sameNames := r.document.BaseModel == other.document.BaseModel && r.block.DataSource == other.block.DataSource
	if !r.roundsRefAlike(other) && sameNames && r.block.ScoredTokens == other.block.ScoredTokens {
		tolerance = roundedRefTolerance
	}
	return own > 0 && math.Abs(own-theirs) <= tolerance*own
}

// roundedRefTolerance is how far other kernels, or rounding to 16 bits, may move a perplexity.
const roundedRefTolerance = 1e-3

func (r *run) roundsRefAlike(other *run) bool {
	return r.document.SixteenBits == other.document.SixteenBits
}

func (r *run) sameRefAnswers(other *run) bool {
	return slices.EqualFunc(r.problems, other.problems, func(a, b problem) bool {
		return a.PredRef == b.PredRef && *cmp.Or(a.ref, new(-1.0)) == *cmp.Or(b.ref, new(-1.0))
	})
}

func (r *run) roundsRef() bool {
	return r.document.BaseModelActivations != nil && r.document.BaseModelActivations.Rounded
}
