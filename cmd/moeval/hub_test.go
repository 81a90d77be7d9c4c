package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

func TestModelsFromTheHub(t *testing.T) {
	server, ref, model := testenv.NewHub(t), modeltest.Oracle(t, "mixtral", "ref"), modeltest.GGUF(t, "mixtral")
	server.AddModelFolder("org/tiny", ref)
	other := evalstest.Read(t, model.Write())
	model.EncodeMatrices("Q4_0")
	shards := model.WriteSplitGGUF(2, false)
	server.AddModel("org/tiny-GGUF", map[string][]byte{
		"tiny-BF16.gguf":                         other,
		"Q4_K_M/tiny-Q4_K_M-00001-of-00002.gguf": evalstest.Read(t, shards[0]),
		"Q4_K_M/tiny-Q4_K_M-00002-of-00002.gguf": evalstest.Read(t, shards[1]),
	})
	kld := func(status int, ref, coder string) outcome {
		return moeval(t, status, "kld", "--ref", ref, "--coder", coder, "--limit", "1", "--json", "--out", t.TempDir())
	}
	figure := func(ref, coder string) float64 {
		return decode[results.Document](t, kld(0, ref, coder).stdout).KLD.MeanKLD
	}

	evalstest.Contains(t, kld(1, "org/tiny", "typo.gguf").stderr, "typo.gguf")
	if requests := server.Requests(); len(requests) > 0 {
		t.Errorf("a mistyped coder had to wait for %v", requests)
	}
	evalstest.Contains(t, moeval(t, 0, "inspect", "org/tiny-GGUF:Q4_K_M", "--tokens", "5000").stdout,
		"GGUF, 2 files", "Q4_0", "on 5000 tokens", "not timed")
	if cached, _ := os.ReadDir(server.Cache); len(cached) > 0 {
		t.Errorf("inspect downloaded %v", cached)
	}
	evalstest.Contains(t, kld(1, "demo", "org/tiny-GGUF:Q6_K").stderr, "Q6_K", "Q4_K_M")

	want := figure(ref, shards[0])
	if got := figure("org/tiny", "org/tiny-GGUF:Q4_K_M"); got != want || want == 0 {
		t.Errorf("the KLD is %v from the Hub and %v from the disk", got, want)
	}
	for _, request := range server.Requests() {
		if strings.Contains(request.Path, "BF16") {
			t.Errorf("fetched %s", request.Path)
		}
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	if got := figure("org/tiny", "org/tiny-GGUF:Q4_K_M"); got != want {
		t.Errorf("the KLD is %v from the cache and %v from the disk", got, want)
	}
}

// Each repository holds one model among other files, and is read in every way that a model can be.
func TestRepositoriesAsTheyArePublished(t *testing.T) {
	server, ref := testenv.NewHub(t), modeltest.Oracle(t, "mixtral", "ref")
	whole := evalstest.Read(t, modeltest.Oracle(t, "mixtral", "ref.gguf"))
	stale := map[string][]byte{
		"model.safetensors.index.json": []byte(
			`{"weight_map": {"lm_head.weight": "model-00001-of-00002.safetensors"}}`),
	}
	for _, name := range []string{"config.json", "tokenizer.json", "model.safetensors"} {
		stale[name] = evalstest.Read(t, filepath.Join(ref, name))
	}
	for name, files := range map[string]map[string][]byte{
		"org/stale": stale,
		"org/companions": {
			"tiny-BF16.gguf": whole, "mtp-tiny-BF16.gguf": whole[:99], "imatrix-tiny-BF16.gguf": whole[:98],
			"mmproj-BF16.gguf": whole[:97], "dflash-tiny.safetensors": whole[:96],
		},
		"org/parts": {"tiny.BF16.gguf.part1of2": whole[:len(whole)/2], "tiny.BF16.gguf.part2of2": whole[len(whole)/2:]},
	} {
		server.AddModel(name, files)
		folder := t.TempDir()
		for file, content := range files {
			evalstest.Must(t, os.WriteFile(filepath.Join(folder, file), content, 0o600))
		}
		evalstest.Contains(t, moeval(t, 0, "inspect", name).stdout, "1 file")
		for _, coder := range [][]string{{name, "--stream"}, {"hf://" + name}, {folder}} {
			arguments := []string{"kld", "--ref", ref, "--limit", "1", "--ctx", "48", "--json", "--out", t.TempDir()}
			run := moeval(t, 0, append(append(arguments, "--coder"), coder...)...)
			if kld := decode[results.Document](t, run.stdout).KLD.MeanKLD; kld > evalstest.TwinKLD {
				t.Errorf("%s as %v has a KLD of %v", name, coder, kld)
			}
		}
	}
}

func TestDataByItsURI(t *testing.T) {
	server, rows := testenv.NewHub(t), modeltest.Oracle(t, "mixtral", "data.jsonl")
	server.AddDataset("org/texts", map[string][]byte{"en/test.jsonl": evalstest.Read(t, rows)})
	kld := func(status int, data string) outcome {
		return moeval(t, status, "kld", "--ref", "demo", "--coder", "quant:Q4_0", "--limit", "1", "--ctx", "48",
			"--json", "--out", t.TempDir(), "--data", data)
	}
	figure := func(run outcome) float64 { return decode[results.Document](t, run.stdout).KLD.MeanKLD }
	const uri = "hf://datasets/org/texts@main/en/test.jsonl"
	want, fetched := figure(kld(0, rows)), kld(0, "english="+uri)
	if figure(fetched) != want || !strings.Contains(fetched.stdout, `"english"`) {
		t.Errorf("the KLD is %v from the Hub and %v from the disk, or the domain is lost", figure(fetched), want)
	}
	evalstest.Contains(t, kld(statusUsage, "hf://datasets/org/texts").stderr, "names no file")
	evalstest.Contains(t, kld(statusError, "hf://datasets/org/texts/other.jsonl").stderr, "other.jsonl: no such file")
	server.Close()
	evalstest.Contains(t, kld(0, uri).stderr, "note: using the cached copy of org/texts")
}

func TestProblemsFromTheHub(t *testing.T) {
	server := testenv.NewHub(t)
	probe := func(status int) outcome {
		return moeval(t, status, "aime2025", "--ref", "demo", "--coder", "quant:Q8_0", "--ctx", "48", "--json", "--out",
			t.TempDir())
	}
	evalstest.Contains(t, probe(statusError).stderr, "cannot download", "--data FILE", "--data sample")

	server.AddDataset("math-ai/aime25", map[string][]byte{"test.jsonl": []byte(
		`{"id": "0", "problem": "Find 2 + 3.", "answer": "5"}` + "\n" +
			`{"id": "1", "problem": "Find 6 times 7.", "answer": "042"}` + "\n")})
	document := decode[results.Document](t, probe(0).stdout)
	if problems := document.AIMEProblems; len(problems) != 2 || problems[1].Gold != 42 ||
		document.AIME.DataSource != "official" || document.AIME.TotalSequences != 12 {
		t.Errorf("got %+v from %q", problems, document.AIME.DataSource)
	}
}
