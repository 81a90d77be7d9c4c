package engine_test

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/moeval/moeval/engine/architecture"
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/rewrite"
	"github.com/moeval/moeval/engine/view"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
)

// specimen is a tiny model whose tensors stay open while its settings change.
type specimen struct {
	set    *container.Set
	config []byte // nil for GGUF
}

func openSpecimen(t testing.TB, path string) (s specimen) {
	var err error
	if filepath.Ext(path) == ".gguf" {
		s.set, err = container.OpenGGUF(os.DirFS(filepath.Dir(path)), "model", filepath.Base(path))
	} else {
		s.config = evalstest.Read(t, filepath.Join(path, "config.json"))
		s.set, err = container.OpenSafetensors(os.DirFS(path), "model")
	}
	evalstest.Must(t, err)
	t.Cleanup(func() { evalstest.Must(t, s.set.Close()) })
	return s
}

// setters lists a way to replace each value within an object, in a fixed order.
func setters(tree any) (all []func(any)) {
	switch tree := tree.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			all = append(append(all, func(value any) { tree[key] = value }), setters(tree[key])...)
		}
	case []any:
		for index := range tree {
			all = append(append(all, func(value any) { tree[index] = value }), setters(tree[index])...)
		}
	}
	return all
}

// asMetadata gives a JSON value a type that GGUF has.
func asMetadata(value any) any {
	text, _ := json.Marshal(value) // it came from JSON
	for _, read := range []func([]byte) (any, bool){
		as[int64], as[float64], as[bool], as[[]int64], as[[]float64], as[[]bool], as[[]string],
	} {
		if typed, fits := read(text); fits {
			return typed
		}
	}
	if text, is := value.(string); is {
		return text
	}
	return string(text)
}

func as[T any](text []byte) (any, bool) {
	var value T
	err := json.Unmarshal(text, &value)
	return value, err == nil
}

// changed replaces one of the settings with a number, and adds those of a JSON object.
func (s specimen) changed(
	t *testing.T, place uint16, number int64, more []byte,
) (*checkpoint.Checkpoint, fs.FS, error) {
	var added map[string]any
	_ = json.Unmarshal(more, &added) // anything else adds nothing
	if s.config == nil {
		set := *s.set
		set.Metadata = maps.Clone(set.Metadata)
		prefix, _ := set.Metadata["general.architecture"].(string)
		if place > 0 {
			all := setters(set.Metadata)
			all[int(place)%len(all)](number)
		}
		for key, value := range added {
			set.Metadata[prefix+"."+key] = asMetadata(value)
		}
		c, err := checkpoint.FromGGUF("model", &set)
		return c, nil, err
	}
	var outer map[string]any
	evalstest.Must(t, json.Unmarshal(s.config, &outer))
	settings, wrapped := outer["text_config"].(map[string]any)
	if !wrapped {
		settings = outer
	}
	if place > 0 {
		all := setters(outer)
		all[int(place)%len(all)](number)
	}
	maps.Copy(settings, added)
	text, err := json.Marshal(outer)
	evalstest.Must(t, err)
	files := fstest.MapFS{"config.json": {Data: text}}
	c, err := checkpoint.FromFolder("model", files, s.set)
	return c, files, err
}

// FuzzSettings takes changed settings and a view's name as far as they are accepted: to a network, to the plan for
// saving it, and through a forward pass.
func FuzzSettings(f *testing.F) {
	oracles := modeltest.Oracles(f)
	folders, _ := filepath.Glob(filepath.Join(oracles, "*", "ref*"))
	var specimens []specimen
	for _, path := range append(folders, modeltest.Oracle(f, "kimi_k31", "coder")) {
		specimens = append(specimens, openSpecimen(f, path))
	}
	for _, c := range packings() {
		packed, _ := c.models(f)
		f.Add(uint8(len(specimens)), uint16(0), int64(0), []byte(`{"quantization_config": {`+c.settings+`}}`), "")
		specimens = append(specimens, openSpecimen(f, packed.Write()))
	}
	names := []string{"", "prune:4,random", "quant:Q4_0,experts", "prune:75%+tiered:Q8_0,Q4_0,Q2_0"}
	extras := []string{
		`{}`, `{"rope_scaling": {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 64}}`,
		`{"sliding_window": 2147483647, "max_position_embeddings": 0}`, `{"attention.head_count_kv": [1, 0, 2, 1]}`,
		`{"n_group": 2, "topk_group": 1}`,
	}
	for index := range specimens {
		f.Add(uint8(index), uint16(0), int64(0), []byte(extras[index%len(extras)]), names[index%len(names)])
		f.Add(uint8(index), uint16(index+1), int64(1<<31-1), []byte{}, "")
	}
	f.Fuzz(func(t *testing.T, model uint8, place uint16, number int64, more []byte, name string) {
		testenv.Bound(t)
		s := specimens[int(model)%len(specimens)]
		views, _ := view.Parse(name) // a name that is refused leaves the model as it is
		c, files, err := s.changed(t, place, number, more)
		if err != nil {
			return
		}
		built, err := architecture.Build(c)
		if err != nil {
			return
		}
		network := built.Network
		var experts []int
		for _, layer := range network.Layers {
			experts = append(experts, len(layer.Origins()))
		}
		for _, own := range views {
			if _, err := own.Apply(network, view.Evidence{TierPercents: [2]float64{25, 25}}); err != nil {
				return
			}
		}
		planSaving(rewrite.Source{
			Files: files, Set: s.set, Architecture: c.Architecture, CountKeys: built.CountKeys,
			Groups: c.Integer(1, "n_group", "num_expert_group"),
		}, network, experts)
		var batch blocks.Batch
		batch.Add([]int32{1, 2, 3}, nil, false)
		// Settings that contradict a tensor's contents, such as g_idx, are refused only when it is read.
		logits, err := tryForward(openDevice(t, true), network, &batch)
		if err == nil && len(logits[2]) != network.Head.Rows {
			t.Errorf("got %d logits from a head of %d rows", len(logits[2]), network.Head.Rows)
		}
	})
}

// planSaving has a pruned network's settings rewritten, which may be refused.
func planSaving(source rewrite.Source, network *blocks.Network, experts []int) {
	var layers []rewrite.Layer
	for index, layer := range network.Layers {
		if mixture, routed := layer.FeedForward.(*blocks.Mixture); routed && mixture.Origins != nil {
			layers = append(layers, rewrite.Layer{
				Index: index, Router: mixture.Router.Weights.Name, Experts: experts[index], Kept: mixture.Origins,
			})
		}
	}
	source.Depth = len(network.Layers)
	if layers != nil {
		_, _ = rewrite.New(source, rewrite.Pruning{Layers: layers})
	}
}

// No count in a file may decide how much is allocated before the tensors have borne it out.
func TestHugeSettingsCostNothing(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(modeltest.Oracles(t), "*", "ref*"))
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path))+"/"+filepath.Base(path), func(t *testing.T) {
			testenv.Bound(t)
			s, settings, refused := openSpecimen(t, path), map[string]any{}, 0
			if json.Unmarshal(s.config, &settings) != nil {
				settings = s.set.Metadata
			}
			for place := range len(setters(settings)) {
				c, _, err := s.changed(t, uint16(place+1), 1<<31-1, nil)
				if err == nil {
					_, err = architecture.Build(c)
				}
				if err != nil {
					refused++
				}
			}
			if refused < 5 { // the width, the layers, two counts of heads, and the feed-forward width
				t.Errorf("only %d settings were refused", refused)
			}
		})
	}
}
