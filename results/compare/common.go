package compare

import (
	"cmp"
	"slices"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// Runs are set side by side only on the problems on which all were scored, so their figures are made again from
// their rows. That also corrects runs of the first release, which scored each model on its own problems, took two
// missing answers for agreement, and summed up only the first of LongBench's editions.

// agreementOf bounds a row's agreement by its counts of missing answers. That is exact for one sample.
func agreementOf(p results.Problem) float64 {
	stored := *cmp.Or(p.Outcome.Agreement, new(0.0))
	switch effort := p.Outcome.Responses; {
	case effort == nil && p.PredRef == "":
		return 0
	case effort == nil || effort.Requests == 0 || effort.FailedRef+effort.FailedCoder > 0:
		return stored
	default:
		answered := effort.Requests - max(effort.NoAnswerRef, effort.NoAnswerCoder)
		return min(stored, float64(answered)/float64(effort.Requests))
	}
}

// countAgreement makes each problem's agreement exact, if the run's samples are at hand. They come in pairs, the
// ref's and then the coder's, in the order of the problems.
func (r *run) countAgreement(samples []results.Sample) {
	if !r.generates() || len(samples) != 2*r.block.Generation.Samples*len(r.problems) || len(samples) == 0 {
		return
	}
	for index, own := range slices.Collect(slices.Chunk(samples, 2*r.block.Generation.Samples)) {
		same, compared := 0, 0
		for pair := range slices.Chunk(own, 2) {
			if pair[0].ID != r.problems[index].ID || pair[1].ID != pair[0].ID || pair[1].Model == pair[0].Model {
				return // the file has been sorted otherwise
			}
			if pair[0].Score == nil || pair[1].Score == nil {
				continue
			}
			compared++
			if ref, coder := pair[0].Extracted, pair[1].Extracted; ref != nil && coder != nil && *ref == *coder {
				same++
			}
		}
		if compared > 0 {
			r.problems[index].agreement = float64(same) / float64(compared)
		}
	}
}

// commonProblems says of each problem whether every list has it scored, and counts those.
func commonProblems(lists [][]problem, scored func(problem) bool) (common []bool, count int) {
	common = make([]bool, len(lists[0]))
	for index := range common {
		common[index] = !slices.ContainsFunc(lists, func(list []problem) bool {
			return index >= len(list) || !scored(list[index])
		})
		if common[index] {
			count++
		}
	}
	return common, count
}

func (p problem) compared() bool { return p.delta != nil && p.ref != nil && p.coder != nil }

// levelScores brings a set's figures onto its common problems, and reports false if there are none.
func (in *Inputs) levelScores(title string, set []*run) bool {
	var lists [][]problem
	for _, r := range set {
		if r.block.Task == nil || !slices.ContainsFunc(r.problems, problem.compared) {
			return true // there are no rows to go by
		}
		lists = append(lists, r.problems)
	}
	common, count := commonProblems(lists, problem.compared)
	if count == 0 {
		in.warnf("%s: %s are not ranked: %s", title, names(set), nothingInCommon)
		return false
	}
	if count < len(common) {
		in.warnf("%s: requests FAILED, so every score covers only the %s, of %d, on which every model was scored",
			title, page.Count(count, "problem"), len(common))
	}
	for _, r := range set {
		r.level(common, count)
		r.problems = scoredOnly(r.problems, common)
	}
	return true
}

// scoredOnly leaves a coder's score on the common problems alone, so that each pair is tested on those that are ranked.
func scoredOnly(problems []problem, common []bool) []problem {
	problems = slices.Clone(problems)
	for index := range problems {
		if index >= len(common) || !common[index] {
			problems[index].coder = nil
		}
	}
	return problems
}

const nothingInCommon = "there is no problem on which all of them were scored"

// level makes a run's figures again over some of its problems, of which there are count.
func (r *run) level(common []bool, count int) {
	agreeing := 0.0
	var editions []string
	for index, p := range r.problems {
		if common[index] {
			agreeing += p.agreement
		}
		editions = appendNew(editions, p.edition)
	}
	e := &r.entry
	e.Agreement = new(100 * agreeing / float64(count))
	if count == len(common) && len(editions) == 1 {
		return
	}
	parts := e.Scores[1:]
	e.Scores = []results.Score{r.score(overall, common, func(problem) bool { return true })}
	for _, edition := range editions {
		if len(editions) > 1 && edition != "v2" { // whose one task has its name
			e.Scores = append(e.Scores, r.score(edition, common, func(p problem) bool { return p.edition == edition }))
		}
	}
	for _, part := range parts {
		score := r.score(part.Name, common, func(p problem) bool { return p.part == part.Name })
		if score.Problems > 0 { // AIME's rows do not name their domains
			e.Scores = append(e.Scores, score)
		}
	}
	if count < len(common) {
		r.levelFlips(common, count)
	}
}

// score is over those of the common problems that belong to a part.
func (r *run) score(name string, common []bool, belongs func(problem) bool) results.Score {
	s := results.Score{Name: name}
	for index, p := range r.problems {
		if belongs(p) {
			s.Problems++
		}
		if belongs(p) && common[index] {
			s.AnsweredCoder++
		}
	}
	s.AnsweredRef = s.AnsweredCoder
	if s.AnsweredCoder == 0 {
		return s
	}
	values := func(of func(problem) *float64) []metrics.Stratum {
		return weighting(byEdition).stratify(r.problems, func(index int) *float64 {
			if !common[index] || !belongs(r.problems[index]) {
				return nil
			}
			return of(r.problems[index])
		})
	}
	coder, coderCI := metrics.StratifiedShare(values(func(p problem) *float64 { return p.coder }))
	ref, refCI := metrics.StratifiedShare(values(func(p problem) *float64 { return p.ref }))
	change := metrics.StratifiedMean(values(func(p problem) *float64 { return p.delta }))
	s.Coder, s.CoderCI, s.Ref, s.RefCI = &coder, coderCI, &ref, refCI
	s.Delta = new(100 * change.Value)
	s.DeltaCI = change.CI.Clamp(-1, 1).Map(func(share float64) float64 { return 100 * share })
	return s
}

func (r *run) levelFlips(common []bool, count int) {
	flips := &results.Flips{}
	r.entry.Flips, r.entry.Flipped = flips, nil
	for index, p := range r.problems {
		switch {
		case !common[index]:
			continue
		case *p.delta < 0:
			flips.RightToWrong++
		case *p.delta > 0:
			flips.WrongToRight++
		case *p.ref < 1 && p.PredRef != p.PredCoder:
			flips.WrongToWrong++
		}
		if *p.delta != 0 {
			r.entry.Flipped = append(r.entry.Flipped, p.flipped())
		}
	}
	flips.Percent = 100 * float64(flips.RightToWrong+flips.WrongToRight) / float64(count)
	flips.McNemarP = metrics.McNemar(flips.RightToWrong, flips.WrongToRight)
}

func (p problem) flipped() Flipped {
	return Flipped{
		ID: p.ID, Gold: p.Gold, PredRef: p.PredRef, PredCoder: p.PredCoder, ScoreRef: *p.ref, ScoreCoder: *p.coder,
	}
}

// levelGrades is levelScores for the results of grade, whose rows allow only a plain mean.
func (in *Inputs) levelGrades(title string, set []*grading) bool {
	var lists [][]problem
	for _, g := range set {
		lists = append(lists, g.problems)
	}
	common, count := commonProblems(lists, func(p problem) bool { return p.coder != nil })
	if !slices.ContainsFunc(set, func(g *grading) bool { return g.entry.Problems > count }) {
		return true
	}
	if count == 0 {
		in.warnf("%s: the results are not ranked: %s", title, nothingInCommon)
		return false
	}
	in.warnf("%s: requests FAILED, so every score is the mean over the %s, of %d, that all the results cover",
		title, page.Count(count, "problem"), len(common))
	for _, g := range set {
		g.entry.Problems, g.problems = count, scoredOnly(g.problems, common)
		g.entry.Score, g.entry.ScoreCI = metrics.StratifiedShare(weighting(byProblem).scores(g.problems))
	}
	return true
}
