package main

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
)

// This file has --gpu. What opens a GPU depends on the build: see gpu_vulkan.go and gpu_absent.go.

// gpuBackend is an open GPU.
type gpuBackend interface {
	device.Backend
	// Description names the GPU and its driver.
	Description() string
	// FellBack names the operations that it has handed to the CPU so far.
	FellBack() []string
	Close()
}

// openGPU takes a nil index for the best GPU, and a memory of 0 bytes for its default. Tests replace it.
var openGPU = openVulkan

// gpuChoice is the value of --gpu: a switch that may also be given a device's number.
type gpuChoice struct {
	wanted bool
	index  *int
}

func (c *gpuChoice) Set(text string) error {
	if text == "true" || text == "false" {
		*c = gpuChoice{wanted: text == "true"}
		return nil
	}
	index, err := strconv.Atoi(text)
	if err != nil || index < 0 {
		return errors.New("give --gpu alone for the best GPU, or --gpu=N with a device's number from 0")
	}
	*c = gpuChoice{wanted: true, index: &index}
	return nil
}

func (c *gpuChoice) String() string {
	if c.index != nil {
		return strconv.Itoa(*c.index)
	}
	return strconv.FormatBool(c.wanted)
}

func (*gpuChoice) Type() string { return "bool" }

// setting is the value for run.json.
func (c *gpuChoice) setting() any {
	if c.index != nil {
		return *c.index
	}
	return c.wanted
}

func (f *flags) addGPUChoice(choice *gpuChoice, usage string) *option {
	o := f.add(choice, "gpu", usage).recordedAs(choice.setting).recordedIf(func() bool { return choice.wanted })
	o.NoOptDefVal = "true"
	return o
}

func (f *flags) addGPU() {
	hasLocalModel := func() bool {
		return !task.IsServer(f.Ref) || slices.ContainsFunc(f.Coders, func(c string) bool { return !task.IsServer(c) })
	}
	f.addGPUChoice(&f.gpu, "experimental and untimed: score on the best GPU, through Vulkan, or with --gpu=N on "+
		"device N; responses are still generated on the CPU").
		must(func() bool { return !f.gpu.wanted || hasLocalModel() }, "has no use where every model is on a server")
	f.addSize(&f.gpuMemory, "gpu-memory", "`SIZE`: the GPU's memory to stay within, besides --memory "+
		"(default: four fifths of what is free, or a third on an integrated GPU)").
		must(func() bool { return f.gpu.wanted }, "needs --gpu").
		must(func() bool { return f.gpuMemory > 0 }, "must be above 0").
		ifSet()
}

// driverBytes of --memory are left to the GPU's driver, whose code and shader compiler no plan can rehearse. Lavapipe
// takes 160 MiB while it compiles.
const driverBytes = 256 << 20

// useGPU puts the scoring on a GPU if that is asked for. closeGPU must follow.
func (d *driver) useGPU(ctx context.Context) error {
	if !d.gpu.wanted {
		return nil
	}
	opened, err := openGPU(ctx, d.gpu.index, int(d.gpuMemory))
	if err != nil {
		return err
	}
	budget.AddLibrary(driverBytes)
	d.openedGPU = opened
	d.Backend = opened
	d.record.GPU = opened.Description()
	d.note("scoring on " + d.record.GPU + "; --gpu is experimental")
	answersRubric := d.has("rubric") && d.option("rubric").Value.String() != "none"
	if d.generates() || answersRubric {
		d.note("responses are generated on the CPU, also with --gpu")
	}
	return nil
}

// tellOfRoundedActivations names the models that will gain little by the GPU. models may be nil.
func (d *driver) tellOfRoundedActivations(models *llm.Group) {
	if d.openedGPU == nil || models == nil {
		return
	}
	for _, model := range models.Models {
		if model.RoundsActivations() {
			d.note(model.Name + " has quantised activations, so the CPU multiplies by its quantised weights, " +
				"also with --gpu: --weights-only leaves the activations alone, and multiplies on the GPU")
		}
	}
}

func (d *driver) closeGPU() {
	if d.openedGPU != nil {
		d.openedGPU.Close()
		budget.AddLibrary(-driverBytes)
	}
}

// recordFallbacks saves what has fallen back so far with the unfinished run, since a later attempt may not repeat it.
// It returns those of all attempts.
func (d *driver) recordFallbacks() ([]string, error) {
	if d.openedGPU == nil || d.claimed == nil {
		return d.record.FellBack, nil
	}
	return d.claimed.AddFellBack(d.openedGPU.FellBack())
}
