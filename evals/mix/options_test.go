package mix

import (
	"fmt"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]string{
		"14GB": "14GB 14000000000 <nil>", "14 g": "14GB 14000000000 <nil>", "1.5gib": "1.5GiB 1610612736 <nil>",
		"8.2GB": "8.2GB 8200000000 <nil>", ".5k": ".5KB 500 <nil>", "0100": "0100B 100 <nil>",
		"1TiB": "1TiB 1099511627776 <nil>", "4.5BPW": "4.5bpw 0 9/2",
	} {
		size, err := ParseSize(text)
		if got := fmt.Sprintf("%s %d %v", size.Text, size.Bytes, size.Bits); err != nil || got != want {
			t.Errorf("%q gave %s and %v, want %s", text, got, err, want)
		}
	}
	for text, phrase := range map[string]string{
		"": "is no size", "-1GB": "is no size", "1e9": "is no size", "4,5bpw": "is no size", "1/2G": "is no size",
		"4.5": "needs a unit", "33bpw": "at most 32bpw", "9999TB": "larger than any model",
	} {
		_, err := ParseSize(text)
		evalstest.Contains(t, fmt.Sprint(err), phrase)
	}
}

func TestFaultyPins(t *testing.T) {
	for text, phrase := range map[string]string{
		"attn": "is no REGEX=TYPE", "=q4_k": "is no REGEX=TYPE", "attn=": "is no REGEX=TYPE",
		"(=q4_k": "cannot be used",
	} {
		_, err := ParsePin(text)
		evalstest.Contains(t, fmt.Sprint(err), phrase)
	}
}

func TestProbedSequencesComeFromAllOverTheText(t *testing.T) {
	// text has sequences whose tokens are their numbers, and which are scored from some position on.
	text := func(count, length, firstScored int32) (all []stream.Sequence) {
		for number := range count {
			sequence := stream.Sequence{Tokens: slices.Repeat([]int32{number}, int(length))}
			for position := firstScored; position < length; position++ {
				sequence.Scored = append(sequence.Scored, position)
			}
			all = append(all, sequence)
		}
		return all
	}
	for _, c := range []struct {
		all                 []stream.Sequence
		tokens              int
		numbers             []int32
		length, firstScored int
	}{
		{text(2, 600, 1), 8192, []int32{0, 1}, 600, 1},
		{text(12, 2048, 1), 2048, []int32{1, 4, 7, 10}, 512, 1},
		{text(2, 4096, 1), 2048, []int32{0, 1}, 1024, 1},
		{text(3, 2048, 1001), 1512, []int32{1}, 1512, 1001},
		{text(3, 2048, 1001), 1, []int32{0}, 1002, 1001},
	} {
		var numbers []int32
		for _, sequence := range probedSequences(c.all, c.tokens) {
			numbers = append(numbers, sequence.Tokens[0])
			if len(sequence.Tokens) != c.length || len(sequence.Scored) != c.length-c.firstScored {
				t.Errorf("for %d tokens, a sequence has %+v, want %d", c.tokens, stream.SizeOf(sequence), c.length)
			}
		}
		if !slices.Equal(numbers, c.numbers) {
			t.Errorf("for %d tokens, got the sequences %v, want %v", c.tokens, numbers, c.numbers)
		}
	}
}
