package aime

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals/task"
)

func grade(t *testing.T, gold int, reply string) task.Verdict {
	t.Helper()
	verdict, err := NewTask([]Set{{Problems: []datasets.Problem{{Answer: gold}}}}, 0).Grade(t.Context(), 0,
		task.Reply{Text: reply})
	if err != nil {
		t.Fatal(err)
	}
	return verdict
}

func TestKnownFaultsOfOtherGraders(t *testing.T) {
	for name, c := range map[string]struct {
		gold                     int
		reply, extracted, reason string
	}{
		"last digits":       {19, "ANSWER: 819", "819", "wrong answer"},
		"leading zeros":     {62, `so we get \boxed{062}`, "62", "correct"},
		"repeated box":      {237, "Hence \\boxed{237}, and to repeat:\n\\boxed{237}", "237", "correct"},
		"tower in the text": {49, "The final answer, for $7^{8^{9^{10}}}$, is below.\nAnswer: 49", "49", "correct"},
		"tower in the box":  {49, `\boxed{9^{9^{9^9}}}`, "9^{9^{9^9}}", "wrong answer"},
		"cut-off box": {81, `First try: \boxed{81}. No, that double counts; it is \boxed{7`, "",
			"no answer: truncated"},
		"cut before a brace": {81, `First try: \boxed{81}. No: \boxed`, "", "no answer: truncated"},
		"still thinking":     {81, `<think>It is \boxed{81}. Or`, "", "no answer: truncated"},
		"only in thinking":   {81, `<think>It is \boxed{81}.</think>I give up.`, "", "no answer"},
	} {
		got := grade(t, c.gold, c.reply)
		if got.Extracted != c.extracted || !strings.HasPrefix(got.Reason, c.reason) ||
			(got.Score == 1) != (c.reason == "correct") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWaysToWriteAnAnswer(t *testing.T) {
	for _, content := range []string{
		`70`, ` 070 `, `70.`, `70.0`, `$70$`, `\boxed{70}`, `\textbf{70}`, `\mathbf{70}`, `**70**`, `\textbf{(070) }`,
		`\mathbf{7}0`,
		`70^\circ`, `70^{\circ}`, `70°`, `70 \text{ of {5} ways}`, `\text{Answer 1: }70`,
		`\displaystyle\left(70\right)`, `\,70\;`, `[70]`, `\{70\}`,
		`m+n = 21+49 = 70`, `70 \approx 69.9`, `21+49`, `100−30`, `7×10`, `2\cdot 5\cdot 7`, `7(4+6)`, `\frac{140}{2}`,
		`\dfrac{0140}{02}`, `140\div 2`,
		`140\cdot\frac12`, `\sqrt{4900}`, `\sqrt[3]{343000}`, `\binom{8}{4}`, `\frac{8!}{4!4!}`, `2^6+6`, `2**6+6`,
		`-2^2+74`, `140\cdot2^{-1}`,
		`4900^{1/2}`, `1,070-1{,}000`, `100-20-10`, `280/2/2`, `2^{2^3}-186`, `.5\times140`,
	} {
		got := grade(t, 70, `Not \boxed{3} but \boxed{`+content+`}, in 5 steps.`)
		if got != (task.Verdict{Extracted: "70", Score: 1, Reason: "correct"}) {
			t.Errorf("%s: got %+v", content, got)
		}
	}
	for reply, want := range map[string]string{
		`fbox {70} 1`: "70", `\boxed{ oops \boxed{70} 1`: "70", `It is __70__.`: "70", `70, says x2 and 3rd`: "70",
		`\boxed{\text{70}}`: "70",
		`Use \boxed{}. 070`: "70", `\boxed{-70}`: "-70", `\boxed{\frac{141}{2}}`: "141/2", `\boxed{x+70}`: "x+70",
		`\boxed{7 0}`:         "7 0",
		`\boxed{\sqrt{4901}}`: `\sqrt{4901}`, `\boxed{70/0}`: "70/0", `\boxed{99999!}`: "99999!",
		`\boxed{70\pi}`: `70\pi`, `None.`: "",
	} {
		if got := grade(t, 70, reply); got.Extracted != want || (got.Score == 1) != (want == "70") {
			t.Errorf("%s: got %+v, want %q", reply, got, want)
		}
	}
}

func TestAnyReplyGetsAVerdict(t *testing.T) {
	pieces := strings.Fields(`\boxed{ { } } ( ) [ ] ^ ! - / 0 9 99 . \frac \sqrt \binom \text{ \textbf{ ** = \ é`)
	random := rand.New(rand.NewPCG(1, 2))
	replies := []string{
		strings.Repeat(`\boxed{`, 20000), `\boxed{` + strings.Repeat("(", 20000) + "}",
		`\boxed{` + strings.Repeat("9", 20000) + "}",
	}
	for range 10000 {
		reply := `\boxed{`
		for range random.IntN(9) {
			reply += pieces[random.IntN(len(pieces))]
		}
		replies = append(replies, reply+"}")
	}
	for _, reply := range replies {
		if got := grade(t, 9, reply); got.Reason == "" || len(got.Extracted) > 2*mostBits ||
			(got.Score == 1) != (got.Extracted == "9") {
			t.Errorf("%.50s: got %.80v", reply, got)
		}
	}
}

func TestABoxThatIsOnlyMentioned(t *testing.T) {
	for _, after := range []string{
		`As asked, I wrote it inside \boxed `, `I used \boxed`, `After 3 tries it is in \boxed{}.`,
		`Rule 2 says \boxed{...}`, `Step 4: put \boxed{\text{your answer}}.`, `It has the form $\boxed{n}$, see 1.`,
		"All 5 go in `\\boxed{`.", `The 2 boxed {answer} parts agree.`,
		`Note: \boxed{N} is the required format.`, `As requested (\boxed{integer}).`, `I used \boxed{XXX} as asked.`,
		`Verified for all 3 cases. \boxed{\text{QED}}`, `That is the answer. $\boxed{\checkmark}$ 2`,
		`The required format is \boxed{x}.`, `The answer is in \boxed{N} format.`, `\boxed{\text{Answer: thirty}}`,
		`\boxed{\text{true in all 3 cases}}`, `I put the answer in \boxed{N}.`, `\boxed{a} \boxed{b} 4`,
		`(the answer is boxed{as requested})`,
	} {
		got := grade(t, 30, "The sum is \\boxed{30}.\n"+after)
		if got != (task.Verdict{Extracted: "30", Score: 1, Reason: "correct"}) {
			t.Errorf("%s: got %+v", after, got)
		}
	}
	for after, want := range map[string]string{
		`No, it is \boxed{x}`: "x", `I put it in \boxed{31}`: "31", `No, it is \boxed{`: "", `No, in \boxed{3`: "",
		`No wait, that is wrong; the answer is in \boxed{\pi}`: `\pi`,
		`Hmm, no. \boxed{\infty}`:                              `\infty`,
		`Actually there is \boxed{\text{no solution}} for 30`:  "no solution",
		"No.\n**Final Answer**\n\\[\\boxed{\\text{none}}\\]":   "none",
		`Or rather \boxed{\text{31}}, by 2.`:                   "31",
		`\boxed{\text{The answer is 31}} by 2.`:                "31",
	} {
		if got := grade(t, 30, `\boxed{30}. `+after); got.Extracted != want {
			t.Errorf("%s: got %+v, want %q", after, got, want)
		}
	}
	// In a reply that was cut off, a box may have been about to come.
	for _, after := range []string{`No, I put it in \boxed`, `No, I put it in \boxed{`} {
		if answer, from := extract(`\boxed{30}. `+after, true); from != cutOffBox {
			t.Errorf("%s: got %q", after, answer)
		}
	}
}
