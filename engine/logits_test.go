package engine_test

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results"
)

// The files of these tests have an odd context, and an odd vocabulary that ends within a second band.
const (
	logitsContext, logitsChunks, logitsVocabulary = 101, 4, 701
	logitsRecords                                 = 50 // in a chunk
	logitsRecordBytes                             = 8 + 2*702
	specialToken, noBOS                           = 1, -1
)

// sureModel has logits that span more than either window. With a bos, its tokenizer asks for that token.
func sureModel(t *testing.T, bos string) string {
	model, random := modeltest.Folder(t, "llama"), rand.New(rand.NewPCG(1, 2))
	const embeddingName, normName, hidden = "model.embed_tokens.weight", "model.norm.weight", 64
	embedding, norm := model.Values(embeddingName), model.Values(normName)
	for len(embedding) < logitsVocabulary*hidden {
		embedding = append(embedding, embedding[random.IntN(len(embedding))])
	}
	var squares float64
	for _, value := range embedding {
		squares += float64(value * value)
	}
	for index := range norm {
		norm[index] *= float32(5 / math.Sqrt(squares/logitsVocabulary))
	}
	model.Delete(embeddingName)
	model.Add(embeddingName, []int{logitsVocabulary, hidden}, embedding)
	model.SetValues(normName, norm)
	model.Config["vocab_size"] = logitsVocabulary
	if bos != "" {
		model.EditJSON("tokenizer_config.json", func(config map[string]any) {
			config["bos_token"], config["add_bos_token"] = bos, true
		})
	}
	return model.Write()
}

// recorded is a logits file that differs from a model's own predictions by noise.
type recorded struct {
	path, text string
	targets    []int32
	ref, coder [][]float64 // the file's log-probabilities, and the model's logits: [scored token][id]
}

func record(t *testing.T, model string, bos int32, window float64) (r recorded) {
	models, err := engine.Open(t.Context(), model, nil, llm.Options{})
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, models.Close()) }()
	r.text = strings.Repeat(strings.Join(evalstest.Texts(t), " "), 2)
	ids, err := models.Tokenizer.EncodePlain(r.text)
	evalstest.Must(t, err)
	if bos != noBOS {
		ids = slices.Insert(ids, 0, bos)
	}
	file := modeltest.LogitsFile{Context: logitsContext, IDs: ids[:logitsChunks*logitsContext], Window: window}
	dev, random := openDevice(t, true), rand.New(rand.NewPCG(3, 4))
	for chunk := range slices.Chunk(slices.Clone(file.IDs), logitsContext) {
		if bos != noBOS {
			chunk[0] = bos
		}
		var batch blocks.Batch
		batch.Add(chunk, nil, false)
		for _, logits := range forward(t, dev, models.Models[0].Network, &batch)[50:100] {
			var own, noisy []float64
			for _, logit := range logits {
				own, noisy = append(own, float64(logit)), append(noisy, float64(logit)+random.NormFloat64())
			}
			r.coder, file.Rows = append(r.coder, own), append(file.Rows, noisy)
		}
		r.targets = append(r.targets, chunk[51:]...)
	}
	r.path, r.ref = file.Write(t)
	return r
}

func againstLogits(t *testing.T, ref string, coders ...string) task.Settings {
	settings := evalstest.Settings(t, ref, coders...)
	settings.Data = nil
	return settings
}

// check holds each token against llama-perplexity's formulas.
func (r recorded) check(t *testing.T, tokens []results.Token) {
	t.Helper()
	if len(tokens) != len(r.targets) {
		t.Fatalf("got %d tokens, want %d", len(tokens), len(r.targets))
	}
	for index, got := range tokens {
		ref, coder, target := r.ref[index], r.coder[index], r.targets[index]
		var sum, kld float64
		for _, logit := range coder {
			sum += math.Exp(logit)
		}
		refTop, rank := slices.Index(ref, slices.Max(ref)), 1
		for id, own := range ref {
			if own > -16 {
				kld += math.Exp(own) * (own - coder[id] + math.Log(sum))
			}
			if coder[id] > coder[refTop] {
				rank++
			}
		}
		near := func(got, want float64) bool { return math.Abs(got-want) <= 3e-5 }
		if !near(got.KLD, kld) || !near(got.RefLogProb, ref[target]) ||
			!near(got.CoderLogProb, coder[target]-math.Log(sum)) ||
			!near(float64(got.RefTop1Prob), math.Exp(ref[refTop])) ||
			got.Token != target || int(got.RefTop1) != refTop || int(got.Rank) != rank {
			t.Fatalf("got %+v, want the token %d at %v, a KLD of %v, and the top %d at rank %d",
				got, target, ref[target], kld, refTop, rank)
		}
	}
}

func TestALogitsFileAsTheRef(t *testing.T) {
	plain, withBOS := sureModel(t, ""), sureModel(t, "<|im_start|>")
	for name, c := range map[string]struct {
		coder   string
		bos     int32
		window  float64
		warning string
	}{
		"no BOS":            {plain, noBOS, 16, "only 16 nats"},
		"BOS":               {withBOS, specialToken, 24, "only 24 nats"},
		"the file's alone":  {plain, specialToken, 16, "with token 1 as BOS"},
		"the coder's alone": {withBOS, noBOS, 16, "without BOS"},
	} {
		t.Run(name, func(t *testing.T) {
			file := record(t, c.coder, c.bos, c.window)
			settings := againstLogits(t, file.path, c.coder)
			got := evalstest.KLD(t, settings)
			file.check(t, got.Tokens)
			evalstest.Warned(t, got, c.warning)
			// Two are of every such file, and one is of so few sequences.
			if want := 3 + strings.Count(name, "alone"); len(got.Document.Caveats) != want {
				t.Errorf("want %d caveats: %q", want, got.Document.Caveats)
			}

			settings.Data = []task.Source{{Path: evalstest.File(t, "text.txt", file.text)}}
			settings.Limit, settings.Context = 2, logitsContext
			named := evalstest.KLD(t, settings)
			if !slices.Equal(named.Tokens, got.Tokens[:2*logitsRecords]) ||
				named.Document.KLD.DataSource != settings.Data[0].Path {
				t.Errorf("the first chunks differ on %s", named.Document.KLD.DataSource)
			}
		})
	}
}

// compareWithLogits returns the first coder's tokens under a budget, or if that is 0, under the least one.
func compareWithLogits(t *testing.T, options stream.Options, ref string, coders ...string) []stream.Token {
	models, err := engine.Open(t.Context(), ref, coders, llm.Options{LogitsChunks: logitsChunks})
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, models.Close()) }()
	job, headReports := stream.Job{Options: options}, 0
	job.Progress = func(_ float64, stage string) { headReports += strings.Count(stage, "output head") }
	for _, model := range models.Models {
		job.Models = append(job.Models, model.Model)
	}
	var work task.Work
	for _, chunk := range models.Logits.Chunks {
		work.Add("", chunk, func(position int) bool { return position > logitsContext/2 })
	}
	job.Sequences = work.Sequences
	plan, err := job.Plan()
	if short, is := errors.AsType[*budget.Error](err); is {
		job.Memory = short.Needed
		plan, err = job.Plan()
	}
	evalstest.Must(t, err)
	measurements, err := plan.Run(t.Context())
	evalstest.Must(t, err)
	// Each wave reports its head once for each tile, and once at the end.
	if options.Memory == 0 && (plan.Waves() < 2 || headReports <= 2*plan.Waves()) {
		t.Errorf("the least memory gives %d waves, and %d reports", plan.Waves(), headReports)
	}
	return measurements[0].Tokens
}

// compareRecordsOn is a job for the test of the devices' seam.
func compareRecordsOn(t *testing.T, backend device.Backend) []stream.Token {
	coder := sureModel(t, "")
	options := stream.Options{Backend: backend, Threads: 2, Memory: 1 << 30}
	return compareWithLogits(t, options, record(t, coder, noBOS, 16).path, coder)
}

func TestScoresAgainstALogitsFileRepeat(t *testing.T) {
	coder, other := sureModel(t, ""), sureModel(t, "<|im_start|>")
	file := record(t, coder, noBOS, 16)
	want := compareWithLogits(t, stream.Options{Threads: 1, Memory: 1 << 30}, file.path, coder)
	if got := compareWithLogits(t, stream.Options{Threads: 3}, file.path, coder, other); !slices.Equal(got, want) {
		t.Error("threads, waves, tiles or another coder changed a score")
	}

	settings, dir := againstLogits(t, file.path, coder), t.TempDir()
	attempt := func(stopAt string) (folders []results.Folder, told string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		store := &saving.Store{Share: 1, Tell: func(text string) { told += text }}
		store.Open(dir)
		settings.Progress = func(_ float64, stage string) {
			if stage == stopAt {
				cancel()
			}
		}
		comparison, err := evals.KLD(ctx, settings)
		evalstest.Must(t, err)
		folders, err = comparison.Run(ctx, task.Storage{Store: store})
		if !errors.Is(err, context.Canceled) {
			evalstest.Must(t, err)
		}
		evalstest.Must(t, comparison.Close())
		return folders, told
	}
	attempt("layer 3/4")
	attempt("output head")
	resumed, told := attempt("")
	evalstest.Contains(t, told, "resumes after layer 4 ")
	evalstest.Identical(t, "the resumed run", resumed[0], evalstest.KLD(t, settings))
}

func TestFaultyLogitsFiles(t *testing.T) {
	coder := sureModel(t, "")
	file := record(t, coder, noBOS, 16)
	whole := evalstest.Read(t, file.path)
	at := func(chunk, record int) int {
		return 20 + 4*logitsChunks*logitsContext + (chunk*logitsRecords+record)*logitsRecordBytes
	}
	with := func(offset int, value any) []byte {
		data := slices.Clone(whole)
		_, err := binary.Encode(data[offset:], binary.LittleEndian, value)
		evalstest.Must(t, err)
		return data
	}
	saved := func(data []byte) task.Settings {
		return againstLogits(t, evalstest.File(t, "base.gguf", string(data)), coder)
	}
	nan := float32(math.NaN())
	for phrase, data := range map[string][]byte{
		"shorter than two chunks":                               whole[:12],
		"no whole chunk":                                        whole[:at(1, 0)-1],
		"after 2 of its 4 chunks; --limit 2":                    whole[:at(3, 0)-1],
		"a logits file with its header has":                     append(slices.Clone(whole), 0),
		"claims -1 chunks":                                      with(16, int32(-1)),
		"the token id 701":                                      with(24, int32(701)),
		"NaN or an infinity at token 51 of sequence 0":          with(at(0, 0), nan),
		"NaN or an infinity at token 54 of sequence 2; --limit": with(at(2, 3)+4, nan),
		"is damaged at token 51 of sequence 1":                  with(at(1, 0), float32(-1)),
		"token 68 of sequence 3 do not add up":                  with(at(3, 17)+8, make([]uint16, logitsVocabulary)),
	} {
		evalstest.Refused(t, saved(data), "base.gguf", phrase)
	}

	short := saved(whole[:at(3, 0)-1])
	short.Limit = 2
	file.targets = file.targets[:2*logitsRecords]
	file.check(t, evalstest.KLD(t, short).Tokens)

	foreign := evalstest.KLD(t, saved(with(20, randomTokens(5, logitsChunks*logitsContext))))
	evalstest.Warned(t, foreign, coder, "probably another model's")
	evalstest.Warned(t, foreign, coder, "little in common")
	evalstest.Refused(t, againstLogits(t, file.path, "demo"), "demo has a vocabulary of 640", "one of 701")

	// The first token is BOS to one tokenizer alone, since it comes again.
	ambiguous := saved(with(20, []int32{specialToken, specialToken}))
	ambiguous.Coders = append(ambiguous.Coders, sureModel(t, "<|im_start|>"))
	evalstest.Refused(t, ambiguous, "disagree on whether the first token")
}
