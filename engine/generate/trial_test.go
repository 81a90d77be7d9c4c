package generate_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/evals/evalstest"
)

var ample = generate.Options{Threads: 2, Exact: true, Memory: 4 << 30}

func open(t testing.TB, name string) *llm.Group {
	models, err := engine.Open(t.Context(), name, nil, llm.Options{})
	evalstest.Must(t, err)
	t.Cleanup(func() { _ = models.Close() })
	return models
}

func run(
	t testing.TB, models *llm.Group, options generate.Options, task generate.Trial, texts ...string,
) []generate.Outcome {
	t.Helper()
	var profiles []paging.Settings
	for _, text := range texts {
		settings := paging.Plain()
		evalstest.Must(t, settings.Apply(text))
		profiles = append(profiles, settings)
	}
	longest := len(task.Context) + len(task.Question) + max(len(task.Forced), task.MaxTokens)
	plan, err := generate.NewTrialPlan(models.Models[0], models.Tokenizer.Size(), options, longest, len(profiles))
	evalstest.Must(t, err)
	runner, err := plan.Open(t.Context())
	evalstest.Must(t, err)
	defer runner.Close()
	outcomes, err := runner.Run(task, profiles)
	evalstest.Must(t, err)
	return outcomes
}

// crossing has its forced and generated tokens cross the end of a dense page.
func crossing(t testing.TB, models *llm.Group) generate.Trial {
	return crossingOf(t, models, evalstest.Texts(t))
}

func crossingOf(t testing.TB, models *llm.Group, texts []string) generate.Trial {
	tokens, err := models.Tokenizer.Encode(strings.Join(texts, " "))
	evalstest.Must(t, err)
	return generate.Trial{Context: tokens[:231], Question: tokens[231:250], Forced: tokens[250:290], MaxTokens: 12}
}

func meanKLD(outcome generate.Outcome) (mean float64) {
	for _, score := range outcome.Scores {
		mean += score.KLD / float64(len(outcome.Scores))
	}
	return mean
}

func TestFloat32PagesReadWholeEqualDense(t *testing.T) {
	for _, family := range []string{"llama", "olmoe", "gpt_oss", "qwen3_next"} {
		models := open(t, modeltest.Oracle(t, family, "ref"))
		for _, options := range []generate.Options{ample, {Threads: 3, Memory: 1 << 30}} {
			outcomes := run(t, models, options, crossing(t, models), "codec=f32", "read=envelope:0:1:19",
				"read=window:300:1", "codec=affine2", "read=window:0:16")
			for index, got := range outcomes[1:] {
				dense := outcomes[0]
				same := slices.Equal(got.Scores, dense.Scores) && slices.Equal(got.Generated, dense.Generated)
				if same != (index < 3) {
					t.Errorf("%s, profile %d: mean KLD %v, and it wrote %v where dense wrote %v", family, index,
						meanKLD(got), got.Generated, outcomes[0].Generated)
				}
			}
		}
	}
}

// The scoring pass and the generator are each held to PyTorch elsewhere.
func TestDenseEqualsTheRestOfTheEngine(t *testing.T) {
	for _, family := range []string{"mixtral", "qwen3_next"} {
		models := open(t, modeltest.Oracle(t, family, "ref"))
		task := crossing(t, models)
		dense, prompt := run(t, models, ample, task, "codec=affine2")[0], slices.Concat(task.Context, task.Question)
		model := models.Models[0]
		model.StopTokens = nil
		evalstest.Must(t, generate.New(model, models.Tokenizer, ample).Generate(t.Context(),
			[]llm.Request{{Tokens: prompt, MaxTokens: task.MaxTokens}}, nil,
			func(_ int, response llm.Response) error {
				if !slices.Equal(response.Tokens, dense.Generated) {
					t.Errorf("%s wrote %v, and the generator %v", family, dense.Generated, response.Tokens)
				}
				return nil
			}))
		settings := evalstest.Settings(t, model.Name, model.Name)
		settings.Data = evalstest.Rows(t, strings.Join(evalstest.Texts(t), " "))
		settings.Context = 290
		settings.Limit = 1
		for index, token := range evalstest.KLD(t, settings).Tokens[len(prompt)-1:] {
			if got := dense.Scores[index].LogProbability; !(math.Abs(got-token.RefLogProb) < 1e-4) {
				t.Errorf("%s: forced token %d has the log-probability %v, want %v", family, index, got,
					token.RefLogProb)
			}
		}
	}
}

// A window of whole pages is a sliding window, which the engine implements apart and PyTorch has checked.
func TestAWindowSeesOnlyItsPages(t *testing.T) {
	model := modeltest.Folder(t, "mixtral")
	model.DeleteUnder("model.layers.3.")
	model.DeleteUnder("model.layers.2.")
	model.DeleteUnder("model.layers.1.")
	model.Config["num_hidden_layers"] = 1.0
	whole := open(t, model.Write())
	model.Config["sliding_window"] = 48.0
	task := crossing(t, whole)
	task.Context, task.Question, task.Forced = task.Context[:150], task.Context[150:160], task.Context[160:161]
	got := run(t, whole, ample, task, "read=window:0:48")[1].Scores[0].LogProbability

	sliding := model.Write()
	settings := evalstest.Settings(t, sliding, sliding)
	settings.Data, settings.Context, settings.Limit = evalstest.Rows(t, strings.Join(evalstest.Texts(t), " ")), 161, 1
	if want := evalstest.KLD(t, settings).Tokens[159].RefLogProb; !(math.Abs(got-want) < 1e-5) {
		t.Errorf("the log-probability is %v, want %v", got, want)
	}
}

func TestProfilesDoNotDependOnBatchesThreadsOrEachOther(t *testing.T) {
	models := open(t, modeltest.Oracle(t, "qwen3_next", "ref"))
	task := crossing(t, models)
	profiles := []string{
		"codec=affine4+read=envelope:16:32:2", "keys=affine2-channel+values=q4_0+storage=recent:40",
		"codec=q8_0+storage=random:0.5+read=random:0:16:3",
	}
	together := run(t, models, ample, task, profiles...)
	for index, profile := range profiles {
		own, options := task, ample
		own.Forced, options.Threads = generate.Forced(together[1+index].Generated), 1
		alone := run(t, models, options, task, profile)[1]
		if !slices.Equal(alone.Scores, together[1+index].Scores) ||
			!slices.Equal(alone.Generated, together[1+index].Generated) || alone.Size != together[1+index].Size {
			t.Errorf("%s differs alone", profile)
		}
		stepped := own
		stepped.Question, stepped.Forced = slices.Concat(own.Question, own.Forced[:9]), own.Forced[9:10]
		batched := run(t, models, options, own, profile)[1].Scores[9]
		single := run(t, models, options, stepped, profile)[1].Scores[0]
		if math.Abs(batched.LogProbability-single.LogProbability) > 1e-4 {
			t.Errorf("%s: %+v in a batch, and %+v alone", profile, batched, single)
		}
	}
}

func TestOnlyFullAttentionIsPaged(t *testing.T) {
	for family, want := range map[string]any{
		"qwen3_next": []int{3}, "gpt_oss": []int{1, 3}, "deepseek_v3": "latent attention",
		"kimi_linear": "recurrent state", "qwen4_exp_text": "indexer", "deepseek_v4": "compressed attention",
		"gemma4_text": "layers share", "mimo_v2_flash": "different sizes",
	} {
		plan, err := generate.NewTrialPlan(open(t, modeltest.Oracle(t, family, "ref")).Models[0], 512, ample, 1024, 3)
		if phrase, refused := want.(string); refused {
			evalstest.Contains(t, fmt.Sprint(err), "cannot be paged", phrase)
		} else if err != nil || !reflect.DeepEqual(plan.Paged, want) {
			t.Errorf("%s: %+v, %v", family, plan, err)
		}
	}
	tight := generate.Options{Threads: 1, Memory: 1 << 20}
	_, err := generate.NewTrialPlan(open(t, "demo").Models[0], 512, tight, 1024, 3)
	evalstest.Contains(t, fmt.Sprint(err), "need --memory")
}
