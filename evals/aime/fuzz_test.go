package aime

import (
	"testing"

	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/metrics/text"
)

// FuzzAnswers reads a response as AIME does, and as LongBench's metrics do.
func FuzzAnswers(f *testing.F) {
	for _, response := range []string{
		`<think>5?</think>So $\boxed{\frac{2^{10}}{\sqrt{16}} + 3! - \binom{5}{2} \cdot 1{,}000}$.`,
		"The answer is **070**. Paragraph 12",
		`<|channel|>analysis<|message|>5<|end|>` +
			`<|channel|>final<|message|>\fbox{x = \text{about } 9^{9^{9^9}}}<|return|>`,
		`\boxed{((500!)!)^{-1} \times 1e999999999}`, "```\n# a\nreturn 1\n```", `⟦−√4 ÷ 0⟧ \boxed`,
	} {
		f.Add(response)
	}
	f.Fuzz(func(t *testing.T, response string) {
		testenv.Bound(t)
		answer, _ := task.Answer(task.Reply{Text: response})
		if extracted, from := extract(answer, len(response)%2 == 0); extracted != "" &&
			(from == nowhere || from == cutOffBox) {
			t.Errorf("%q comes from no answer", extracted)
		}
		const gold = "The answer is 12."
		rouge, _ := text.RougeL(answer, gold, 990)
		for index, score := range []float64{
			rouge, text.F1(text.FirstLine(answer), gold), text.Count(answer, "12"),
			text.Similarity(text.CodeLine(answer), gold),
			text.Classification(answer, "a", []string{"a", "an", "b"}),
		} {
			if !(score >= 0 && score <= 1) {
				t.Errorf("score %d is %v", index, score)
			}
		}
	})
}
