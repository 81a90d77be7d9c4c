package evals_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

func TestMain(m *testing.M) {
	// Problems that are not given would be fetched from the Hub.
	if err := os.Setenv("HF_HUB_OFFLINE", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// In the oracles' vocabulary every digit is a token of its own. Three special tokens come first, and then
// the printable characters from "!" on.
const (
	turnEnd = 2
	zeroID  = 3 + '0' - '!'
)

// sequences lists the scored ids of each sequence.
func sequences(folder results.Folder) (ids [][]int32) {
	for _, token := range folder.Tokens {
		if int(token.Sequence) == len(ids) {
			ids = append(ids, nil)
		}
		ids[token.Sequence] = append(ids[token.Sequence], token.Token)
	}
	return ids
}

// scored spells the scored tokens: digits as they are, $ for a turn's end and ? for others.
func scored(folder results.Folder) string {
	var words []string
	for _, ids := range sequences(folder) {
		word := ""
		for _, id := range ids {
			switch {
			case id >= zeroID && id < zeroID+10:
				word += fmt.Sprint(id - zeroID)
			case id == turnEnd:
				word += "$"
			default:
				word += "?"
			}
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// model writes the llama oracle, whose BOS is <|endoftext|>, with some metadata changed.
func model(t *testing.T, addBOS bool, changes ...any) string {
	gguf := modeltest.GGUF(t, "llama")
	gguf.Metadata["tokenizer.ggml.bos_token_id"], gguf.Metadata["tokenizer.ggml.add_bos_token"] = uint32(0), addBOS
	for pair := range slices.Chunk(changes, 2) {
		gguf.Metadata[pair[0].(string)] = pair[1]
	}
	return gguf.Write()
}

func plain(t *testing.T, text string) []task.Source {
	return []task.Source{{Path: evalstest.File(t, "text.txt", text)}}
}

func chat(contents ...string) map[string]any {
	var messages []map[string]string
	for index, content := range contents {
		messages = append(messages, map[string]string{
			"role": []string{"user", "assistant"}[index%2], "content": content,
		})
	}
	return map[string]any{"messages": messages}
}

func TestWindows(t *testing.T) {
	for name, c := range map[string]struct {
		bos            bool
		protocol       string
		context, limit int
		data           []task.Source
		want           string
		total          int
	}{
		"plain":             {false, "", 4, 0, plain(t, "0123456789"), "123 567 9", 10},
		"a last lone token": {false, "", 4, 0, plain(t, "012345678"), "123 567", 8},
		"BOS":               {true, "", 4, 0, plain(t, "0123456789"), "012 345 678 9", 14},
		"rows":              {false, "", 4, 0, evalstest.Rows(t, "01", "234567", "8", "90"), "1 345 7 0", 10},
		"limit":             {false, "", 4, 2, evalstest.Rows(t, "01", "234567", "90"), "1 345", 6},
		"limit of each":     {false, "", 4, 1, append(plain(t, "012345"), plain(t, "67890")...), "123 789", 8},
		"a huge window":     {true, "", math.MaxInt, 0, plain(t, "0123"), "0123", 5},
		"special tokens":    {false, "", 0, 0, plain(t, "01<|im_end|>2"), "1$2", 4},

		"llama.cpp":            {false, "llama.cpp", 8, 0, plain(t, "0123456789012345678\n"), "567 345", 16},
		"llama.cpp, odd":       {false, "llama.cpp", 5, 0, plain(t, "01234567890123\n"), "34 89", 10},
		"llama.cpp with BOS":   {true, "llama.cpp", 8, 0, plain(t, "012345678901234"), "456 234", 16},
		"llama.cpp with limit": {false, "llama.cpp", 4, 3, plain(t, "0123456789012345"), "3 7 1", 12},
	} {
		t.Run(name, func(t *testing.T) {
			settings := evalstest.Settings(t, model(t, c.bos), "quant:Q8_0")
			settings.Context, settings.Limit, settings.Data = c.context, c.limit, c.data
			folders, err := evalstest.Try(t, settings, c.protocol)
			evalstest.Must(t, err)
			block := folders[0].Document.KLD
			if got := scored(folders[0]); got != c.want || block.TotalTokens != c.total ||
				(block.LlamaCpp != nil) != (c.protocol != "") {
				t.Errorf("scored %q of %d tokens, want %q of %d", got, block.TotalTokens, c.want, c.total)
			}
		})
	}
}

func logProbabilities(folder results.Folder, sequence int32, from int32) (values []float64) {
	for _, token := range folder.Tokens {
		if token.Sequence == sequence && token.Position >= from {
			values = append(values, token.RefLogProb)
		}
	}
	return values
}

// The true token's probability is checked against PyTorch by the oracles, and is the top one where the ref is right.
func TestConfidenceIsThatOfTheRefsTopToken(t *testing.T) {
	folder, right := evalstest.KLD(t, evalstest.Brief(t, "demo", "quant:Q4_0")), 0
	for _, token := range folder.Tokens {
		ratio := math.Exp(token.RefLogProb) / float64(token.RefTop1Prob)
		if token.Token == token.RefTop1 {
			right++
		}
		if (math.Abs(ratio-1) < 1e-7) != (token.Token == token.RefTop1) || ratio > 1+1e-7 {
			t.Fatalf("got %+v", token)
		}
	}
	if right == 0 || right == len(folder.Tokens) || len(folder.Document.KLD.ByConfidence) < 2 {
		t.Errorf("the ref is right at %d tokens, with the bins %v", right, folder.Document.KLD.ByConfidence)
	}
}

// A later window must score as the same tokens do on their own, with BOS spelt out.
func TestWindowsStartAfresh(t *testing.T) {
	settings := evalstest.Settings(t, model(t, false), "quant:Q8_0")
	settings.Data = evalstest.Rows(t, "<|endoftext|>56789", "<|endoftext|>67890")
	alone := evalstest.KLD(t, settings)

	settings.Ref, settings.Context, settings.Data = model(t, true), 6, plain(t, "012345678901")
	got := logProbabilities(evalstest.KLD(t, settings), 1, 1)
	want := logProbabilities(alone, 0, 1)
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	// llama.cpp puts BOS in place of the chunk's first token, the 5.
	folders, err := evalstest.Try(t, settings, "llama.cpp")
	evalstest.Must(t, err)
	if got, want := logProbabilities(folders[0], 1, 1), logProbabilities(alone, 1, 4); !slices.Equal(got, want) {
		t.Errorf("under llama.cpp's protocol got %v, want %v", got, want)
	}
}

func TestLlamaCppProtocol(t *testing.T) {
	settings := evalstest.Settings(t, model(t, false), "quant:Q8_0")
	settings.Data = plain(t, strings.Repeat("<|im_end|>", 300))
	folders, err := evalstest.Try(t, settings, "llama.cpp")
	evalstest.Must(t, err)
	block := folders[0].Document.KLD
	if strings.Contains(scored(folders[0]), "$") || block.ScoredTokens != 255*block.TotalSequences ||
		block.TotalTokens != 512*block.TotalSequences {
		t.Errorf("%d sequences have %d tokens, and %.20s... are scored",
			block.TotalSequences, block.TotalTokens, scored(folders[0]))
	}
	for _, c := range []struct {
		context int
		data    []task.Source
		phrase  string
	}{
		{4, plain(t, "0123456\n"), "two chunks"},
		{math.MaxInt, plain(t, "0123456"), "two chunks"},
		{4, evalstest.Rows(t, "0123456789"), "plain text"},
	} {
		settings.Context, settings.Data = c.context, c.data
		_, err := evalstest.Try(t, settings, "llama.cpp")
		evalstest.Contains(t, fmt.Sprint(err), c.phrase, c.data[0].Path)
	}
}

func TestDefaultWindow(t *testing.T) {
	for limit, want := range map[uint32]int{4096: 2048, 100: 100, 0: 2048} {
		comparison, err := evals.KLD(t.Context(),
			evalstest.Settings(t, model(t, false, "llama.context_length", limit), "quant:Q8_0"))
		evalstest.Must(t, err)
		evalstest.Must(t, comparison.Close())
		if comparison.Work.Context != want {
			t.Errorf("a limit of %d gives windows of %d, want %d", limit, comparison.Work.Context, want)
		}
	}
	settings := evalstest.Settings(t, model(t, true, "llama.context_length", uint32(1)), "quant:Q8_0")
	evalstest.Refused(t, settings, "context length of 1", "--ctx")
	settings.Context = 8
	evalstest.Warned(t, evalstest.KLD(t, settings), "8 tokens are longer than the 1")

	settings.Context, settings.Data = 0, []task.Source{{Path: "sample"}}
	_, err := evals.AIME2025(t.Context(), settings)
	evalstest.Contains(t, fmt.Sprint(err), "context length of 1")
}

func TestOppositeBOS(t *testing.T) {
	for _, bos := range []bool{false, true} {
		settings := evalstest.Settings(t, model(t, bos), model(t, !bos))
		settings.Data = plain(t, "0123")
		folder := evalstest.KLD(t, settings)
		evalstest.Zero(t, folder)
		evalstest.Warned(t, folder, "no BOS", "BOS (id 0)", "the ref's ids")
		want := "123"
		if bos {
			want = "0123"
		}
		if got := scored(folder); got != want {
			t.Errorf("scored %q, want %q", got, want)
		}
	}
}

func TestChats(t *testing.T) {
	settings := evalstest.Settings(t, model(t, false), "quant:Q8_0")
	settings.Data = evalstest.Rows(t, chat("11", "23", "44", "567"), chat("88"), chat("9", "0", "1"))
	folder := evalstest.KLD(t, settings)
	if got := scored(folder); got != "23$567$ 0$" {
		t.Errorf("scored %q", got)
	}
	evalstest.Warned(t, folder, "1 of its rows")

	// Whether the template writes BOS, the tokenizer asks for it, or both, the reply moves by one position.
	template := "{{ bos_token }}" + string(evalstest.Read(t, modeltest.Oracle(t, "llama", "ref/chat_template.jinja")))
	for _, bos := range []bool{false, true} {
		settings.Ref = model(t, bos, "tokenizer.chat_template", template)
		if got := evalstest.KLD(t, settings); scored(got) != scored(folder) ||
			got.Tokens[0].Position != folder.Tokens[0].Position+1 {
			t.Errorf("add BOS %v: scored %q from position %d", bos, scored(got), got.Tokens[0].Position)
		}
	}

	settings.Data = evalstest.Rows(t, chat("88"))
	evalstest.Refused(t, settings, "rows.jsonl", "has only prompts")
	settings.Ref, settings.Data = model(t, false, "tokenizer.chat_template", ""), evalstest.Rows(t, chat("1", "2"))
	evalstest.Refused(t, settings, "rows.jsonl", "row 1", "chat template")
}

func TestDomains(t *testing.T) {
	settings, texts := evalstest.Settings(t, model(t, false), "quant:Q4_0"), evalstest.Texts(t)
	parts := []task.Source{
		evalstest.Rows(t, texts[0])[0], evalstest.Rows(t, texts[1])[0], evalstest.Rows(t, texts[2])[0],
		plain(t, "0123")[0],
	}
	parts[0].Domain, parts[1].Domain, parts[2].Domain = "words", "code", "words"
	settings.Data = parts
	block := evalstest.KLD(t, settings).Document.KLD
	if len(block.Domains) != 2 || block.Domains[0].ScoredTokens+block.Domains[1].ScoredTokens+3 != block.ScoredTokens {
		t.Fatalf("got the domains %+v", block.Domains)
	}
	for index, data := range [][]task.Source{{parts[0], parts[2]}, {parts[1]}} {
		settings.Data = data
		alone := evalstest.KLD(t, settings).Document.KLD
		if got := block.Domains[index]; got.Name != data[0].Domain || got.MeanKLD != alone.MeanKLD ||
			!reflect.DeepEqual(got.Perplexity, alone.Overall) {
			t.Errorf("got %+v, and alone %v and %+v", got, alone.MeanKLD, alone.Overall)
		}
	}
	settings.Data[0].Domain = "overall"
	evalstest.Refused(t, settings, "name is taken")
}

func TestSample(t *testing.T) {
	settings := evalstest.Settings(t, "demo", "quant:Q8_0")
	for limit, want := range map[int]string{0: "sample 26 [prose 8 code 10 chat 8]", 2: "sample 2 [prose 2]",
		9: "sample 9 [prose 8 code 1]"} {
		settings.Data, settings.Limit = nil, limit
		block := evalstest.KLD(t, settings).Document.KLD
		var domains []any
		for _, domain := range block.Domains {
			domains = append(domains, domain.Name, domain.Sequences)
		}
		if got := fmt.Sprint(block.DataSource, " ", block.TotalSequences, " ", domains); got != want {
			t.Errorf("limit %d: got %s, want %s", limit, got, want)
		}
	}
	settings.Ref, settings.Limit = model(t, false, "tokenizer.chat_template", ""), 0
	evalstest.Warned(t, evalstest.KLD(t, settings), "chats are left out")
}

func TestSettingsAreCheckedFirst(t *testing.T) {
	for phrase, change := range map[string]func(*task.Settings){
		"needs a ref": func(s *task.Settings) { s.Coders = nil },
		"threads":     func(s *task.Settings) { s.Threads = 0 },
		"at least 3":  func(s *task.Settings) { s.Context = -1 },
		"tiers":       func(s *task.Settings) { s.TierPercents = [2]float64{80, 80} },
	} {
		settings := evalstest.Settings(t, "demo", "demo")
		settings.Data = nil
		change(&settings)
		evalstest.Refused(t, settings, phrase)
		_, err := evals.AIME2025(t.Context(), settings)
		evalstest.Contains(t, fmt.Sprint(err), phrase)
	}
}

func TestProgressAndCancellation(t *testing.T) {
	settings := evalstest.Settings(t, "demo", "quant:Q8_0")
	var shares []float64
	settings.Progress = func(done float64, _ string) { shares = append(shares, done) }
	evalstest.KLD(t, settings)
	if len(shares) < 5 || !slices.IsSorted(shares) || shares[0] != 0 || shares[len(shares)-1] != 1 {
		t.Errorf("progress went %v", shares)
	}

	for stop := range len(shares) - 1 {
		ctx, cancel := context.WithCancel(t.Context())
		calls := 0
		settings.Progress = func(float64, string) {
			calls++
			if calls > stop {
				cancel()
			}
		}
		comparison, err := evals.KLD(ctx, settings)
		evalstest.Must(t, err)
		if folders, err := comparison.Run(ctx, task.Storage{}); !errors.Is(err, context.Canceled) || folders != nil {
			t.Errorf("cancelled at step %d: got %v", stop, err)
		}
		cancel()
		evalstest.Must(t, comparison.Close())
	}
}

func TestACoderWithAShortContextChangesNoOther(t *testing.T) {
	short := modeltest.Folder(t, "llama")
	short.Config["max_position_embeddings"] = 32
	settings := evalstest.Settings(t, modeltest.Oracle(t, "llama", "ref"), "quant:Q4_0")
	alone := evalstest.KLD(t, settings)
	settings.Coders = append(settings.Coders, short.Write())
	both := evalstest.All(t, settings)
	evalstest.Identical(t, "beside a short coder", both[0], alone)
	evalstest.Warned(t, both[1], "it was made for 32 tokens")
}
