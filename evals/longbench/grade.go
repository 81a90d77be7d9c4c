package longbench

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	data "github.com/moeval/moeval/datasets/longbench"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/metrics/text"
)

// rougeSteps is the longest trace for which LongBench's eval.py has room in Python's stack of 1,000 frames.
// Its Chinese ROUGE starts one frame deeper.
const rougeSteps = 990

type grader struct {
	segmenter *text.Segmenter // nil if no row needs it
}

func segmented(t data.Task) bool {
	return t.Language == data.Chinese && (t.Metric == data.F1 || t.Metric == data.Rouge)
}

func newGrader(ctx context.Context, options Options, rows []*data.Row) (grader, error) {
	if !slices.ContainsFunc(rows, func(row *data.Row) bool { return segmented(row.Task) }) {
		return grader{}, nil
	}
	read, err := data.Jieba(ctx, hub.New(options.Download), options.Jieba)
	if err != nil {
		return grader{}, err
	}
	segmenter, err := text.NewSegmenter(read)
	if err != nil {
		return grader{}, fmt.Errorf("%s: %w; give --jieba the folder `jieba` of its 0.42.1 source package on PyPI",
			cmp.Or(options.Jieba, "jieba"), err)
	}
	return grader{segmenter}, nil
}

func (g grader) grade(row *data.Row, reply task.Reply) task.Verdict {
	answer, finished := task.AfterTags(reply.Text)
	if row.Task.Chat() {
		answer, finished = task.Answer(reply)
	}
	if !finished {
		return task.Verdict{Reason: "no answer: the thinking is unfinished"}
	}
	verdict := task.Verdict{Extracted: extract(row.Task, answer)}
	overflowed := false
	for _, gold := range row.Answers {
		score, overflow := g.score(row, verdict.Extracted, gold)
		verdict.Score, overflowed = max(verdict.Score, score), overflowed || overflow
	}
	switch {
	case verdict.Score > 1-1e-8: // ROUGE stops just short of 1
		verdict.Reason = "correct"
	case verdict.Score > 0:
		verdict.Reason = fmt.Sprintf("partly correct: %s %.3f", row.Task.Metric, verdict.Score)
	case strings.TrimSpace(verdict.Extracted) == "":
		verdict.Extracted, verdict.Reason = "", "no answer"
	case overflowed:
		verdict.Reason = "wrong answer: a sentence is too long for LongBench's ROUGE-L, which then gives 0"
	default:
		verdict.Reason = "wrong answer"
	}
	return verdict
}

// choicePatterns are tried in order.
var choicePatterns = []*regexp.Regexp{
	regexp.MustCompile(`The correct answer is \(([A-D])\)`),
	regexp.MustCompile(`The correct answer is ([A-D])`),
}

// extract returns the part of an answer that is scored.
func extract(t data.Task, answer string) string {
	switch {
	case t.Metric == data.Choice:
		for _, pattern := range choicePatterns {
			if match := pattern.FindStringSubmatch(strings.ReplaceAll(answer, "*", "")); match != nil {
				return match[1]
			}
		}
		return ""
	case t.Metric == data.Similarity:
		return text.CodeLine(answer)
	case t.FirstLineOnly():
		return text.FirstLine(answer)
	}
	return answer
}

func (g grader) score(row *data.Row, answer, gold string) (score float64, overflow bool) {
	switch metric := row.Task.Metric; {
	case segmented(row.Task) && metric == data.F1:
		score = text.SegmentedF1(g.segmenter.Cut(answer), g.segmenter.Cut(gold))
	case segmented(row.Task):
		answer, gold = strings.Join(g.segmenter.Cut(answer), " "), strings.Join(g.segmenter.Cut(gold), " ")
		return text.RougeL(answer, gold, rougeSteps-1)
	case metric == data.Rouge:
		return text.RougeL(answer, gold, rougeSteps)
	case metric == data.F1:
		score = text.F1(answer, gold)
	case metric == data.Classification:
		score = text.Classification(answer, gold, row.Classes)
	case metric == data.Count:
		score = text.Count(answer, gold)
	case metric == data.Retrieval:
		score = text.Count(answer, data.ParagraphNumber(gold))
	case metric == data.Similarity:
		score = text.Similarity(answer, gold)
	case answer == gold:
		score = 1
	}
	return score, false
}
