//go:build real

package architecture_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/moeval/moeval/engine/architecture"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/kernels/formats"
)

func TestRealPublishedSettingsAreUnderstood(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Shared(t, "data/configs"), "*.json"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no settings: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			config, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			for _, note := range assembleWithoutWeights(t, config).Notes {
				if strings.Contains(note, "unknown settings") {
					t.Error(note)
				}
			}
		})
	}
}

// assembleWithoutWeights gives a model the headers of the tensors that its errors ask for, until there is no error.
func assembleWithoutWeights(t *testing.T, config []byte) *checkpoint.Checkpoint {
	folder := fstest.MapFS{"config.json": {Data: config}}
	h := &headers{tensors: map[string]*container.Tensor{}, perLayer: map[string][]int{}}
	for number := range 128 { // a model cannot have more layers than tensors
		h.add(fmt.Sprintf("mtp.%d", number), nil)
	}
	for previous := ""; ; {
		c, err := checkpoint.FromFolder("model", folder, &container.Set{Tensors: h.tensors})
		if err != nil {
			t.Fatal(err)
		}
		if _, err = architecture.Build(c); err == nil {
			return c
		}
		if err.Error() == previous || !h.mend(c, err.Error()) {
			t.Fatal(err)
		}
		previous = err.Error()
	}
}

var (
	missing     = regexp.MustCompile(`tensor (\S+) is missing`)
	misshapen   = regexp.MustCompile(`tensor (\S+) has shape .* call for \[(.*)]`)
	inLayer     = regexp.MustCompile(`^(.*layers\.)(\d+)(\..*)`)
	firstExpert = regexp.MustCompile(`^(.*layers\.\d+\.).*experts\.0\.`)
	router      = regexp.MustCompile(`\.(gate|router(\.(proj|layer|gate))?)\.weight$`)
)

// mostExperts saves time. It is enough for every router's groups and choices.
const mostExperts = 32

// headers are tensors without values.
type headers struct {
	tensors  map[string]*container.Tensor
	perLayer map[string][]int // the latest shape of each layer's tensor, by its name with %d for the layer
	layers   int              // that have tensors
}

func (h *headers) add(name string, shape []int) {
	h.tensors[name] = &container.Tensor{Name: name, Shape: shape, Type: "BF16", Format: formats.BF16}
}

// learn is add that takes the next layers to be like this one.
func (h *headers) learn(name string, shape []int) {
	parts := inLayer.FindStringSubmatch(name)
	if parts == nil {
		h.add(name, shape)
		return
	}
	first, _ := strconv.Atoi(parts[2])
	if pattern := parts[1] + "%d" + parts[3]; shape != nil || h.perLayer[pattern] == nil {
		h.perLayer[pattern] = shape
	}
	if first >= h.layers {
		h.layers = 2*first + 1
	}
	for layer := first; layer < h.layers; layer++ {
		for pattern, shape := range h.perLayer {
			h.add(fmt.Sprintf(pattern, layer), shape)
		}
	}
}

// mend reports whether an error was about tensors, and if so removes its cause.
func (h *headers) mend(c *checkpoint.Checkpoint, message string) bool {
	if found := missing.FindStringSubmatch(message); found != nil {
		name := found[1]
		if expert := firstExpert.FindStringSubmatch(name); expert != nil {
			name = expert[1] + "mlp.experts.up_proj.weight" // stacks are far fewer tensors
		}
		h.learn(name, nil)
		return true
	}
	if found := misshapen.FindStringSubmatch(message); found != nil {
		var shape []int
		for field := range strings.FieldsSeq(found[2]) {
			size, _ := strconv.Atoi(field)
			shape = append(shape, size)
		}
		if router.MatchString(found[1]) {
			shape[0] = min(shape[0], mostExperts)
		}
		h.learn(found[1], shape)
		return true
	}
	if !strings.Contains(message, "is left over") {
		return false
	}
	clear(h.tensors)
	for _, tensor := range c.Used() {
		h.tensors[tensor.Name] = tensor
	}
	return true
}
