package mix

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	mixdoc "github.com/moeval/moeval/results/mix"
)

// request is all that a search is given.
type request struct {
	settings task.Settings
	Options
}

// newRequest calibrates on one of the oracles' texts, and measures on another.
func newRequest(t *testing.T, ref string, sizes ...string) request {
	texts := evalstest.Texts(t)
	r := request{evalstest.Brief(t, ref), Options{ProbeTokens: 24}}
	r.settings.Data = evalstest.Rows(t, texts[0])
	r.settings.Calibration = task.Calibration{Data: evalstest.Rows(t, texts[1]), Limit: 1}
	for _, text := range sizes {
		r.Sizes = append(r.Sizes, sizeOf(t, text))
	}
	return r
}

func sizeOf(t *testing.T, text string) Size {
	size, err := ParseSize(text)
	evalstest.Must(t, err)
	return size
}

func (r request) prepare(t *testing.T) (*Search, error) {
	search, err := Prepare(t.Context(), r.settings, r.Options)
	if err == nil {
		t.Cleanup(func() { evalstest.Must(t, search.Close()) })
	}
	return search, err
}

// try also returns the paths of any files.
func (r request) try(t *testing.T) (result Result, paths []string, err error) {
	search, err := r.prepare(t)
	if err == nil {
		result, err = search.Run(t.Context(), task.Storage{})
	}
	if err == nil && r.Write != "" {
		err = search.WriteFiles(t.Context(), func(_, path string) { paths = append(paths, path) })
	}
	return result, paths, err
}

func (r request) run(t *testing.T) (Result, []string) {
	t.Helper()
	result, paths, err := r.try(t)
	evalstest.Must(t, err)
	return result, paths
}

// refused checks that the search ends before any long work.
func (r request) refused(t *testing.T, phrases ...string) {
	t.Helper()
	_, err := r.prepare(t)
	evalstest.Contains(t, fmt.Sprint(err), phrases...)
}

// save returns a folder with what a later run needs.
func save(t *testing.T, result Result) string {
	text, err := json.Marshal(result.Sensitivities)
	evalstest.Must(t, err)
	dir := filepath.Dir(evalstest.File(t, mixdoc.SensitivitiesFile, string(text)))
	file, err := os.Create(filepath.Join(dir, mixdoc.ImatrixFile))
	evalstest.Must(t, err)
	evalstest.Must(t, errors.Join(result.Imatrix.WriteGGUF(file), file.Close()))
	return dir
}

func TestAMixFitsAndScoresAsItsFileAndItsRecipe(t *testing.T) {
	r := newRequest(t, modeltest.WideLlama(t).Write(), "120kB", "6bpw")
	r.Write, r.settings.Coders = t.TempDir(), []string{"quant:Q4_1"}
	result, paths := r.run(t)
	if small, large := result.Mixes[0], result.Mixes[1]; small.Bytes > 120e3 || small.Bytes < 118e3 ||
		large.BitsPerWeight > 6 || large.BitsPerWeight < 5.9 || large.PredictedKLD >= small.PredictedKLD {
		t.Errorf("the mixes have %d bytes and %v bits a weight, and predict %v and %v",
			small.Bytes, large.BitsPerWeight, small.PredictedKLD, large.PredictedKLD)
	}

	settings := r.settings
	settings.Calibration, settings.Imatrix = task.Calibration{}, filepath.Join(save(t, result), mixdoc.ImatrixFile)
	settings.Coders = slices.Concat(settings.Coders, paths)
	settings.Coders = append(settings.Coders, "quant:@"+evalstest.File(t, "recipe.txt", result.Mixes[1].Recipe()))
	for index, folder := range evalstest.All(t, settings) {
		evalstest.Identical(t, settings.Coders[index], folder, result.Folders[min(index, 2)])
	}
	for index, path := range paths {
		if got := len(evalstest.Read(t, path)); int64(got) != result.Mixes[index].Bytes {
			t.Errorf("%s has %d bytes, and its mix %d", path, got, result.Mixes[index].Bytes)
		}
	}

	r.run(t) // which finds its own files
	r.Types = []string{"Q4_0", "Q8_0"}
	r.refused(t, paths[0]+" is there already")
}

func TestTheMostSensitiveTensorGetsMostBits(t *testing.T) {
	// The second layer's network is made to matter thirty times as much as the first's.
	model := modeltest.WideLlama(t)
	values := model.Values("blk.0.ffn_down.weight")
	for index := range values {
		values[index] /= 32
	}
	model.SetValues("blk.0.ffn_down.weight", values)
	result, _ := newRequest(t, model.Write(), "6.5bpw").run(t)
	bytes := map[string]int64{}
	for _, choice := range result.Mixes[0].Tensors {
		bytes[choice.Name] = choice.Bytes
	}
	if first, second := bytes["blk.0.ffn_down.weight"], bytes["blk.1.ffn_down.weight"]; 3*first > 2*second {
		t.Errorf("the first takes %d bytes, and the second %d", first, second)
	}
}

func TestSavedSensitivitiesGiveTheSameMix(t *testing.T) {
	// The inputs of this network's last matrix are all zero, which is no use as an imatrix.
	model := modeltest.WideLlama(t)
	model.SetValues("blk.0.ffn_up.weight", make([]float32, 64*256))
	r := newRequest(t, model.Write(), "5.5bpw")
	first, _ := r.run(t)
	evalstest.Warned(t, first.Folders[0], "changed nothing", "the most sensitive")

	calibration := r.settings.Calibration.Data
	r.Sensitivities = save(t, first)
	r.refused(t, "takes the place of --calibration")
	r.settings.Calibration = task.Calibration{}
	second, _ := r.run(t)
	if !reflect.DeepEqual(second.Mixes, first.Mixes) || !reflect.DeepEqual(second.Sensitivities, first.Sensitivities) {
		t.Errorf("got %+v, and at first %+v", second.Mixes, first.Mixes)
	}
	evalstest.Identical(t, "the mix", second.Folders[0], first.Folders[0])

	overlapping := r
	overlapping.settings.Data = calibration
	overlapping.refused(t, "100 % of the data is in the calibration text")

	values := model.Values("blk.1.ffn_gate.weight")
	values[len(values)/3]++
	model.SetValues("blk.1.ffn_gate.weight", values)
	r.settings.Ref = model.Write()
	r.refused(t, "are of other weights")
}

func TestTheDemoIsCalibratedAndMeasuredOnHalvesOfTheSample(t *testing.T) {
	r := newRequest(t, "demo", "5bpw")
	r.settings.Data, r.settings.Calibration, r.settings.Context = nil, task.Calibration{Limit: 4}, 32
	r.settings.Limit, r.Types = 4, []string{"Q4_0", "Q8_0"}
	result, _ := r.run(t)
	evalstest.Warned(t, result.Folders[0], "the half of the built-in sample")
	if got := result.Sensitivities.CalibrationTokens; got != 2*32 || result.Mixes[0].BitsPerWeight > 5 {
		t.Errorf("%d tokens gave a mix of %v bits a weight", got, result.Mixes[0].BitsPerWeight)
	}
}

func TestRefusalsComeBeforeTheWork(t *testing.T) {
	r := newRequest(t, modeltest.Oracle(t, "llama", "ref"), "5.5bpw")
	for phrase, change := range map[string]func(*request){
		"100 % of the data is in the calibration": func(r *request) { r.settings.Data = r.settings.Calibration.Data },
		"--write needs a GGUF ref":                func(r *request) { r.Write = t.TempDir() },
		"only beside a GGUF ref":                  func(r *request) { r.From = []string{"quant.gguf"} },
		"the ref has none":                        func(r *request) { r.ExpertsSize = &r.Sizes[0] },
		"no quantiser for IQ2_XXS":                func(r *request) { r.Types = []string{"iq2_xxs"} },
		`"Q4_K_M" is no type of a tensor`:         func(r *request) { r.Types = []string{"Q4_K_M"} },
		"is given twice":                          func(r *request) { r.Sizes = slices.Repeat(r.Sizes, 2) },
		"takes no --coder or --data":              func(r *request) { r.NoMeasure = true },
	} {
		changed := r
		change(&changed)
		changed.refused(t, phrase)
	}
}

func TestANaNInTheRefIsNamed(t *testing.T) {
	for _, name := range []string{"blk.1.attn_v.weight", "blk.2.ffn_up_exps.weight", "output.weight"} {
		model := modeltest.GGUF(t, "granitemoe")
		values := model.Values(name)
		values[5] = float32(math.NaN())
		model.SetValues(name, values)
		_, _, err := newRequest(t, model.Write(), "5.5bpw").try(t)
		evalstest.Contains(t, fmt.Sprint(err), "tensor "+name, "holds a NaN")
	}
}

func TestTheMemoryThatARefusalNamesIsEnough(t *testing.T) {
	r := newRequest(t, modeltest.Oracle(t, "granitemoe", "ref"), "5.5bpw")
	r.settings.Memory, r.settings.Precision = 1<<20, task.Fast
	_, err := r.prepare(t)
	refusal, is := errors.AsType[*budget.Error](err)
	if !is {
		t.Fatalf("a mebibyte gave %v", err)
	}
	_, err = fmt.Sscanf(refusal.Error()[len("1 MiB of memory is too little: ")+len(refusal.Needs):], " --memory %dM",
		&r.settings.Memory)
	evalstest.Must(t, err)
	r.settings.Memory <<= 20
	r.run(t)
}

func TestSensitivitiesNameNoFolders(t *testing.T) {
	ref := modeltest.Oracle(t, "mixtral", "ref.gguf")
	r := newRequest(t, ref, "8bpw")
	r.NoMeasure, r.settings.Data = true, nil
	result, _ := r.run(t)
	text, err := json.Marshal([]any{result.Sensitivities, result.Imatrix.Datasets})
	evalstest.Must(t, err)
	for _, path := range []string{ref, r.settings.Calibration.Data[0].Path} {
		if strings.Contains(string(text), filepath.Dir(path)) || !strings.Contains(string(text), filepath.Base(path)) {
			t.Errorf("%s is not named by its base alone: %.400s", path, text)
		}
	}
}
