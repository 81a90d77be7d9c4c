package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/resultstest"
)

// pretendGPU has the CPU compute.
type pretendGPU struct {
	cpu.Backend
	name     string
	fellBack []string
	lostAt   int  // the call of Attend at which it is lost, from 1; 0 for never
	full     bool // no device can be opened

	index                  *int
	memory, attends, opens int // opens is less its closings
}

// plugIn makes it the machine's GPU.
func (g *pretendGPU) plugIn(t *testing.T) *pretendGPU {
	openGPU = func(_ context.Context, index *int, memory int) (gpuBackend, error) {
		g.index, g.memory = index, memory
		g.opens++
		return g, nil
	}
	t.Cleanup(func() {
		openGPU = openVulkan
		if g.opens != 0 {
			t.Errorf("%s is left open", g.name)
		}
	})
	return g
}

func (g *pretendGPU) Description() string { return g.name }

func (g *pretendGPU) FellBack() []string { return g.fellBack }

func (g *pretendGPU) Close() { g.opens-- }

func (g *pretendGPU) Traits() device.Traits {
	return device.Traits{Identity: g.name, Memory: 1 << 30, TensorBytes: 1 << 30}
}

func (g *pretendGPU) Open(ctx context.Context, settings device.Settings, room device.Room) (device.Device, error) {
	if g.full {
		return nil, errors.New("the GPU is full")
	}
	dev, err := g.Backend.Open(ctx, settings, room)
	return pretendDevice{dev, g}, err
}

type pretendDevice struct {
	device.Device
	gpu *pretendGPU
}

func (d pretendDevice) Attend(output device.Tensor, batch *device.Batch, attention device.Attention) {
	if !d.Idle() {
		d.gpu.attends++
		if d.gpu.attends == d.gpu.lostAt {
			d.Fail(errors.New("the GPU was lost"))
		}
	}
	d.Device.Attend(output, batch, attention)
}

func recordOf(t *testing.T, dir string) results.Run {
	t.Helper()
	text := readText(t, dir, results.RunFile)
	resultstest.CheckSchema(t, schemaNamed(t, "run"), []byte(text))
	return decode[results.Run](t, text)
}

func ranOn(t *testing.T, dir, gpu string, fellBack ...string) {
	t.Helper()
	if record := recordOf(t, dir); record.GPU != gpu || !slices.Equal(record.FellBack, fellBack) {
		t.Errorf("%s has %q and %q, want %q and %q", dir, record.GPU, record.FellBack, gpu, fellBack)
	}
}

func TestGPUFlags(t *testing.T) {
	short := isolate(t)
	card := (&pretendGPU{name: "Card, driver 1"}).plugIn(t)
	const server = "http://127.0.0.1:1/v1"
	for phrase, arguments := range map[string][]string{
		"--gpu=N":         short("--gpu=-1"),
		"number from 0":   short("--gpu=cuda"),
		"only as --gpu=N": short("--gpu", "1"),
		"needs --gpu":     short("--gpu-memory", "1G"),
		"above 0":         short("--gpu", "--gpu-memory", "0"),
		"on a server":     {"kld", "--ref", server, "--coder", server, "--gpu"},
	} {
		evalstest.Contains(t, moeval(t, statusUsage, arguments...).stderr, phrase)
	}
	nothingWritten(t)

	moeval(t, 0, short("--gpu=0", "--gpu-memory", "2GiB")...)
	if card.index == nil || *card.index != 0 || card.memory != 2<<30 {
		t.Errorf("it was opened with %v and %d", card.index, card.memory)
	}
	moeval(t, 0, short("--out", "plain", "--gpu=false")...)
	for _, key := range []string{`"gpu"`, `"gpu-memory"`, `"fell_back"`} {
		if strings.Contains(readText(t, "plain", results.RunFile), key) {
			t.Errorf("a run on the CPU records %s", key)
		}
	}
	evalstest.Contains(t, oneLine(moeval(t, 0, "help", "kld").stdout), "--gpu experimental and untimed")
}

func TestGPUServesEveryCommandThatScores(t *testing.T) {
	isolate(t)
	const pair, onCPU = " --coder quant:Q4_0 --data sample", "generated on the CPU"
	for line, generates := range map[string]bool{
		"kld --ctx 32" + pair: false, "layers --ctx 32" + pair: false, "suite" + pair: false, "experts --ctx 32": false,
		"aime2025 --mode generate --samples 1 --max-tokens 2" + pair:                                      true,
		"prune --ctx 32 --keep 8 --device m5_air --max-tokens 1 --calibration-limit 1":                    true,
		"mix --ctx 32 --size 6bpw --types q4_0,q8_0 --probe-tokens 32 --calibration-limit 1 --no-measure": false,
	} {
		arguments := strings.Fields(line + " --ref demo --gpu" + page.If(!strings.HasPrefix(line, "mix"), " --limit 1"))
		card, dir := (&pretendGPU{name: "Card", fellBack: []string{"Scan"}}).plugIn(t), arguments[0]
		told := moeval(t, 0, append(arguments, "--out", dir)...).stderr
		if card.attends == 0 || strings.Contains(told, onCPU) != generates {
			t.Errorf("%s attended %d times on the GPU, and said %s", dir, card.attends, told)
		}
		ranOn(t, dir, "Card", "Scan")
		evalstest.Contains(t, readText(t, dir, results.ReportHTMLFile), "Card")
	}

	card := (&pretendGPU{name: "Card"}).plugIn(t)
	kv := strings.Fields("kv --ref demo --contexts 64 --profiles q8_0 --sequences 1 --scored 2 --max-tokens 2 " +
		"--limit 1 --skip longbench,passkey,arithmetic --gpu --out kv")
	evalstest.Contains(t, moeval(t, 0, kv...).stderr, "kv runs on the CPU")
	ranOn(t, "kv", "")
	if card.attends > 0 {
		t.Error("kv used the GPU")
	}
}

func TestGPUFailureLosesNoProgress(t *testing.T) {
	short := isolate(t)
	t.Setenv(saveVariable, "100")
	whole := (&pretendGPU{name: "Card, driver 1"}).plugIn(t)
	moeval(t, 0, short("--gpu", "--out", "whole")...)
	arguments := short("--gpu", "--out", "run")

	(&pretendGPU{name: whole.name, lostAt: whole.attends, fellBack: []string{"Scan"}}).plugIn(t)
	evalstest.Contains(t, moeval(t, statusError, arguments...).stderr, "the GPU was lost", "progress is saved")
	(&pretendGPU{name: whole.name, full: true}).plugIn(t)
	evalstest.Contains(t, moeval(t, statusError, arguments...).stderr, "the GPU is full", "progress is saved")
	(&pretendGPU{name: "Card, driver 2"}).plugIn(t)
	for _, other := range [][]string{arguments, short("--out", "run")} {
		evalstest.Contains(t, moeval(t, statusError, other...).stderr, "its GPU or driver (Card, driver 1)")
	}

	last := (&pretendGPU{name: whole.name, fellBack: []string{"Pool"}}).plugIn(t)
	resumed := moeval(t, 0, short("--gpu=1", "--gpu-memory", "1G", "--out", "run")...)
	evalstest.Contains(t, resumed.stderr, "resumes after layer")
	if last.attends >= whole.attends {
		t.Errorf("it attended %d times, and a whole run %d", last.attends, whole.attends)
	}
	sameTokens(t, "run", "whole")
	ranOn(t, "run", whole.name, "Pool", "Scan")
}

func TestGPUsOfShardsMayDiffer(t *testing.T) {
	short := isolate(t)
	(&pretendGPU{name: "First", fellBack: []string{"Scan"}}).plugIn(t)
	moeval(t, 0, short("--gpu", "--shard", "0/2", "--out", "0")...)
	ranOn(t, "0", "First", "Scan")
	(&pretendGPU{name: "Second", fellBack: []string{"Pool"}}).plugIn(t)
	moeval(t, 0, short("--gpu=1", "--shard", "1/2", "--out", "1")...)
	merged := moeval(t, 0, "merge", "0", "1", "--out", "whole", "--json")
	evalstest.Contains(t, merged.stderr, "the GPU First", "the GPU Second", "may differ slightly")
	document := decode[results.Document](t, merged.stdout)
	evalstest.Contains(t, document.Hardware, "First")
	evalstest.Contains(t, strings.Join(document.Caveats, " "), "the GPU Second")
	ranOn(t, "whole", "First", "Pool", "Scan")
}

func TestGPUKeysTheRefsCache(t *testing.T) {
	short := isolate(t)
	for number, name := range []string{"First", "Second", "First"} {
		(&pretendGPU{name: name}).plugIn(t)
		told := moeval(t, 0, short("--gpu", "--ref-cache", "cache")...).stderr
		if strings.Contains(told, "outputs are read from") != (number == 2) {
			t.Errorf("run %d said %s", number, told)
		}
		evalstest.Must(t, os.RemoveAll(defaultParent))
	}
}

func TestGPUIsReplayedByAdd(t *testing.T) {
	short := isolate(t)
	(&pretendGPU{name: "Card"}).plugIn(t)
	moeval(t, 0, short("--gpu=0", "--gpu-memory", "1G", "--out", "run")...)
	card := (&pretendGPU{name: "Card", fellBack: []string{"Scan"}}).plugIn(t)
	told := moeval(t, 0, "add", "run", "same=quant:Q8_0").stderr
	if card.index == nil || card.memory != 0 || strings.Contains(told, "may differ") {
		t.Errorf("it was opened with %v and %d, and said %s", card.index, card.memory, told)
	}
	ranOn(t, "run/same", "Card", "Scan")
	evalstest.Contains(t, moeval(t, 0, "add", "run", "other=quant:Q4_0", "--gpu=false").stderr, "the GPU Card")
	ranOn(t, "run/other", "")
	ranOn(t, "run", "Card", "Scan")
}

func TestGPUOfOneAdditionIsNotTheNextOnes(t *testing.T) {
	short := isolate(t)
	(&pretendGPU{name: "Card"}).plugIn(t)
	moeval(t, 0, short("--gpu", "--out", "card")...)
	moeval(t, 0, "add", "card", "once=quant:Q8_0", "--gpu=false")
	moeval(t, 0, "add", "card", "next=quant:Q5_0", "--gpu-memory", "1G")
	ranOn(t, "card/next", "Card")

	moeval(t, 0, short("--out", "plain")...)
	moeval(t, 0, "add", "plain", "once=quant:Q8_0", "--gpu")
	moeval(t, 0, "add", "plain", "next=quant:Q5_0")
	ranOn(t, "plain/once", "Card")
	ranOn(t, "plain/next", "")
}

func TestGPUsDriverCountsTowardsTheMemory(t *testing.T) {
	short := isolate(t)
	(&pretendGPU{name: "Card"}).plugIn(t)
	memory := strconv.Itoa(driverBytes>>20) + "M"
	evalstest.Contains(t, moeval(t, statusError, short("--gpu", "--memory", memory)...).stderr, "too little")
	moeval(t, 0, short("--memory", memory)...)
}

// withFP8Activations writes an oracle in which one matrix is FP8, with an input that is declared to be so too.
func withFP8Activations(t *testing.T) string {
	const stem, oneInE4M3 = "model.layers.0.self_attn.o_proj", 0x38
	model := modeltest.Folder(t, "qwen3_moe")
	weights := model.Tensor(stem + ".weight")
	weights.Type = "F8_E4M3"
	weights.Data = bytes.Repeat([]byte{oneInE4M3}, weights.Shape[0]*weights.Shape[1])
	model.Add(stem+".weight_scale", []int{1}, []float32{0.01})
	model.Add(stem+".input_scale", []int{1}, []float32{0.01})
	model.Config["quantization_config"] = json.RawMessage(`{"quant_method": "modelopt", "quant_algo": "FP8"}`)
	return model.Write()
}

func TestGPUTellsThatQuantisedActivationsNeedTheCPU(t *testing.T) {
	ref, coder := modeltest.Oracle(t, "qwen3_moe", "ref"), withFP8Activations(t)
	isolate(t)
	(&pretendGPU{name: "Card"}).plugIn(t)
	for flags, wanted := range map[string]bool{"--gpu": true, "--gpu --weights-only": false, "": false} {
		arguments := append(strings.Fields("kld --ctx 32 --limit 1 "+flags), "--ref", ref, "--coder", coder)
		told := moeval(t, 0, arguments...).stderr
		if strings.Contains(told, "so the CPU multiplies") != wanted {
			t.Errorf("with %q it said %s", flags, told)
		}
	}
}

func TestAMixThatWasCalibratedOnAGPUIsAnotherMix(t *testing.T) {
	isolate(t)
	(&pretendGPU{name: "a card"}).plugIn(t)
	mix := strings.Fields("mix --ref demo --size 5bpw --no-measure --ctx 32 --calibration-limit 2")
	moeval(t, 0, append(mix, "--out", "cpu")...)
	moeval(t, 0, append(mix, "--out", "gpu", "--gpu")...)
	if onCPU := recordOf(t, "cpu").Fingerprints.Coder; onCPU == recordOf(t, "gpu").Fingerprints.Coder {
		t.Errorf("both have the fingerprint %s", onCPU)
	}
}
