package main

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
)

// clocked is a reporter whose time a test sets.
type clocked struct {
	*progressReporter
	written *strings.Builder
}

func newLog(agenda ...task.Phase) clocked {
	written := new(strings.Builder)
	c := clocked{newProgressReporter(written), written}
	c.Expect(agenda...)
	return c
}

func newTerminal(width, height int) clocked {
	c := newLog(task.Phase{Name: "comparing"})
	c.size = func() (int, int) { return width, height }
	return c
}

func (c clocked) at(seconds int, phase string, done float64) {
	c.now = func() time.Time { return time.Unix(int64(seconds), 0) }
	c.Update(phase, done, "detail")
}

var terminalCode = regexp.MustCompile(`\x1b\[(\d*)([AJK])|(?s:.)`)

// screen plays what was written on a terminal, and fails if a line wraps or scrolls.
func (c clocked) screen(t *testing.T) string {
	t.Helper()
	width, height := c.size()
	rows, row, column := make([][]rune, height), 0, 0
	for _, code := range terminalCode.FindAllStringSubmatch(c.written.String(), -1) {
		switch {
		case code[2] == "A":
			up, _ := strconv.Atoi(code[1])
			row -= up
		case code[2] == "J":
			clear(rows[row+1:])
			fallthrough
		case code[2] == "K":
			rows[row] = rows[row][:column]
		case code[0] == "\r":
			column = 0
		case code[0] == "\n":
			row++
		case column < len(rows[row]):
			rows[row][column] = []rune(code[0])[0]
			column++
		default:
			rows[row] = append(rows[row], []rune(code[0])...)
			column++
		}
		if row < 0 || row >= height || column >= width {
			t.Fatalf("the cursor left a screen of %d by %d: %q", width, height, c.written)
		}
	}
	var text strings.Builder
	for _, own := range rows {
		text.WriteString(string(own) + "\n")
	}
	return strings.TrimRight(text.String(), "\n")
}

func TestTheETACoversTheWholeRun(t *testing.T) {
	c := newLog(task.PassPhase("calibrating", 100), task.PassPhase("comparing", 400),
		task.Phase{Name: "answering", Pace: task.MayEndEarly}, task.Phase{Name: "writing"})
	c.at(0, "downloading", 0.5) // resumed: the first half took no time
	c.at(2, "downloading", 0.55)
	c.at(10, "downloading", 0.75)
	c.at(20, "calibrating", 0)
	c.at(50, "calibrating", 0.1) // a slow start, and then a second for each unit of effort
	c.at(90, "calibrating", 0.5)
	c.at(140, "comparing", 0)
	c.at(180, "comparing", 0.1)
	c.at(540, "answering", 0)
	c.at(541, "answering", 0.1)
	c.at(551, "answering", 0.2)
	c.at(560, "writing", 0)
	c.at(561, "writing", 0.25)
	c.at(571, "writing", 0.5)
	c.Clear()
	const want = ` 75% downloading: detail, 10s left of this step
 10% [1/4] calibrating: detail
 50% [1/4] calibrating: detail, ETA 7m30s, plus an unknown time for answering and writing
 10% [2/4] comparing: detail, ETA 6m00s, plus an unknown time for answering and writing
 20% [3/4] answering: detail, ETA 1m20s (a guess, as responses vary), plus an unknown time for writing
 50% [4/4] writing: detail, ETA 20s
`
	if c.written.String() != want {
		t.Errorf("got\n%swant\n%s", c.written, want)
	}
}

func TestAnUnevenPhaseHasNoETA(t *testing.T) {
	c := newLog(task.Phase{Name: "checking", Pace: task.Uneven})
	for step := range 3 {
		c.at(step*3, "checking", float64(step)/4)
	}
	if want := " 50% checking: detail, time left unknown\n"; c.written.String() != want {
		t.Errorf("got %q", c.written)
	}
}

func TestRoughTimes(t *testing.T) {
	for seconds, want := range map[float64]string{
		0.2: "1s", 59.6: "1m00s", 231: "3m50s", 598: "10m", 3590: "1h00m", 9100: "2h30m",
		200000: "2d08h", 1e30: "years",
	} {
		if got := roughTime(seconds); got != want {
			t.Errorf("%v seconds are shown as %q, want %q", seconds, got, want)
		}
	}
}

// ladder names so many coders, each larger and closer than the last, and returns their figures after some work.
func (c clocked) ladder(count int) func(layers, scored int) stream.Interim {
	var models []llm.Model
	for index := range count {
		name := fmt.Sprintf("/q/%s/Model-8B-Instruct-Q%d_K.gguf", []string{"alpha", "beta"}[index%2], 1+index/2)
		models = append(models, llm.Model{Model: stream.Model{Name: name}, Bytes: int64(1 + index)})
	}
	c.standings.name(models, map[string]string{models[0].Name: "mine\x1b[2J"})
	return func(layers, scored int) stream.Interim {
		interim := stream.Interim{Layers: layers, Depth: 30, Scored: scored, AllScored: 1 << 20}
		for index, model := range models {
			own := stream.Standing{Name: model.Name, StateCosine: 1 - 0.1/float64(1+index), KLD: math.NaN()}
			if scored > 0 {
				own.KLD = 1 / float64(1+index)
			}
			interim.Coders = append(interim.Coders, own)
		}
		return interim
	}
}

func TestLongRunsWriteFewLinesButNeverFallSilent(t *testing.T) {
	c := newLog(task.Phase{Name: "comparing"})
	after := c.ladder(30)
	const hours, wave = 10, 300 // seconds
	for second := 0; second < hours*3600; second += 10 {
		if second <= wave || second%wave == 0 {
			c.standings.take(after(min(second/10, 30), second/wave*8192))
		}
		c.at(second, "comparing", float64(second)/(hours*3600))
		if second == 10 || second == wave { // the first cosines and the first KLDs do not wait
			if tables := strings.Count(c.written.String(), "beta Q9_K"); tables < 1+second/wave*2 {
				t.Fatalf("after %d s the log has %s", second, c.written)
			}
		}
	}
	log := c.written.String()
	if lines := strings.Count(log, "% comparing"); lines < 12*hours || lines > 12*hours+20 {
		t.Errorf("got %d lines of progress", lines)
	}
	if lines := strings.Count(log, "\n"); lines > 40*hours || strings.Contains(log, "\x1b") {
		t.Errorf("got %d lines", lines)
	}
	evalstest.Contains(t, log, "Partial: state cosine after 1 of 30 layers\n",
		`tokens, and last state cosine: mine\x1b[2J 1.00, 0.9000; beta Q1_K 0.500, 0.9500; `+
			`alpha Q2_K 0.333, 0.9667; 27`)
}

func TestFiguresStayWithinTheTerminal(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {200, 50}, {40, 10}, {20, 4}, {3, 2}} {
		for _, coders := range []int{1, 30} {
			c := newTerminal(size[0], size[1])
			after := c.ladder(coders)
			c.at(0, strings.Repeat("é", 300), 0.5)
			c.standings.take(after(3, 0))
			c.at(1, "comparing", 0.1)
			c.standings.take(after(30, 8192))
			c.at(2, "comparing", 0.2)
			screen := c.screen(t)
			if size[0] >= 80 {
				evalstest.Contains(t, screen, " 20% ", "Partial: mean KLD on 8,192 of 1,048,576 tokens", `mine\x1b[2J`)
				if rows := strings.Count(screen, "0.9"); rows != coders || strings.Contains(screen, "é") {
					t.Errorf("%d coders are shown as\n%s", coders, screen)
				}
			} else if size[0] == 40 && coders == 30 {
				evalstest.Contains(t, screen, "mine", "closer to the ref")
			}
			c.Clear()
			if screen := c.screen(t); screen != "" {
				t.Errorf("this is left: %q", screen)
			}
		}
	}
}

func TestOnlyACoderFarWorseThanASmallerOneIsMarked(t *testing.T) {
	marked := regexp.MustCompile(`(?m)^! (\w+ Q\w+)`)
	for want, change := range map[string]func([]stream.Standing){
		"":           func(coders []stream.Standing) { coders[0].KLD = 50 }, // the smallest may be that bad
		"alpha Q2_K": func(coders []stream.Standing) { coders[2].KLD = 5.1 },
		"beta Q2_K":  func(coders []stream.Standing) { coders[3].KLD, coders[2].StateCosine = 4, 0 },
	} {
		c := newTerminal(80, 24)
		interim := c.ladder(4)(30, 8192)
		change(interim.Coders)
		c.standings.take(interim)
		c.at(0, "comparing", 0.5)
		var got string
		for _, match := range marked.FindAllStringSubmatch(c.screen(t), -1) {
			got += match[1]
		}
		if got != want || strings.Contains(c.screen(t), "10 times as far") != (want != "") {
			t.Errorf("%q should be marked:\n%s", want, c.screen(t))
		}
	}
}

func TestAMixIsJudgedByTheSizeThatItGetsDuringTheRun(t *testing.T) {
	models := []llm.Model{{Bytes: 1}, {Bytes: 1}}
	models[0].Name, models[1].Name = "small", "large"
	small, large := stream.Standing{Name: "small", KLD: 1}, stream.Standing{Name: "large", KLD: 0.01}
	var s standings
	s.name(models, nil)
	s.take(stream.Interim{Scored: 1, Coders: []stream.Standing{small, large}})
	if !s.isFar(s.sets[0], small) {
		t.Error("it is not marked beside a far closer coder of its size")
	}
	models[1].Bytes = 2
	if s.isFar(s.sets[0], small) {
		t.Error("it is marked beside a larger coder")
	}
}
