package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	mixdoc "github.com/moeval/moeval/results/mix"
	"github.com/moeval/moeval/results/resultstest"
)

var onTestText = strings.Fields("--data test.txt --ctx 32")

// inMixing moves to a folder with a tiny MoE and two texts. It returns a short run's arguments, less its sizes.
func inMixing(t *testing.T) func(more ...string) []string {
	ref := evalstest.Read(t, modeltest.Oracle(t, "granitemoe", "ref.gguf"))
	isolate(t)
	put(t, "tiny-BF16.gguf", ref)
	put(t, "calib.txt", []byte(strings.Repeat("The ferry leaves at nine, and is back before the tide turns. ", 5)))
	put(t, "test.txt", []byte(strings.Repeat("A river runs past the old mill, and the miller sleeps. ", 3)))
	usual := append(strings.Fields("mix --ref tiny-BF16.gguf --calibration calib.txt"), onTestText...)
	return func(more ...string) []string { return overriding(usual, more...) }
}

func mixesIn(t *testing.T, dir string) mixdoc.Document {
	return decode[mixdoc.Document](t, readText(t, dir, results.ResultFile))
}

// checkMixFolder holds a folder to the schemas, and to its run.json's list of files.
func checkMixFolder(t *testing.T, dir string) {
	for name, texts := range resultstest.Documents(t, dir, "mix") {
		for _, text := range texts {
			resultstest.CheckSchema(t, schemaNamed(t, name), text)
		}
	}
	listed := decode[results.Run](t, readText(t, dir, results.RunFile)).Files
	evalstest.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		isThis := func(file results.File) bool { return file.Path == path }
		if err == nil && !entry.IsDir() && !slices.ContainsFunc(listed, isThis) {
			t.Errorf("run.json does not list %s", path)
		}
		return err
	}))
	for _, name := range strings.Fields(`sensitivities.json imatrix.gguf imatrix.dat tables/sensitivities.csv
		plots/sensitivities.png report.html`) {
		if !exists(filepath.Join(dir, name)) {
			t.Errorf("%s lacks %s", dir, name)
		}
	}
}

func TestAMixOfTheDemo(t *testing.T) {
	isolate(t)
	printed := moeval(t, statusGate, strings.Fields("mix --ref demo --size 5bpw --out run --fail-if mean_kld>0")...)
	evalstest.Contains(t, oneLine(printed.stdout), "mix 5bpw takes", "measured mean KLD", "demo-BF16.gguf stands for")
	evalstest.Contains(t, printed.stderr, "mix 5bpw.mean_kld is")
	checkMixFolder(t, "run")
	own, err := results.Read("run/mix-5bpw")
	evalstest.Must(t, err)
	if got := mixesIn(t, "run").Mixes[0]; got.BitsPerWeight > 5 || *got.MeanKLD != own.Document.KLD.MeanKLD {
		t.Errorf("got %v bits and a KLD of %v", got.BitsPerWeight, *got.MeanKLD)
	}
	for _, dir := range []string{"run", "run/mix-5bpw"} {
		if got := strings.Join(commandIn(t, readText(t, dir, "report.md")), " "); got != "mix --ref demo --size 5bpw" {
			t.Errorf("the card in %s repeats it by %s", dir, got)
		}
	}
	evalstest.Contains(t, moeval(t, statusError, "add", "run", "quant:Q4_0").stderr, "--sensitivities")
}

func TestAMixIsItsFileAndItsRecipe(t *testing.T) {
	mix := inMixing(t)
	const budget = 260_000
	// The gate would hold for the coder.
	moeval(t, 0, mix("--size", "260kb", "--coder", "quant:Q2_0", "--out", "run", "--write", ".",
		"--fail-if", "mean_kld>0.1")...)
	checkMixFolder(t, "run")
	document := mixesIn(t, "run")
	written := evalstest.Read(t, "tiny-mix-260KB.gguf")
	if size := int64(len(written)); size > budget || size < budget*0.97 || size != document.Mixes[0].Bytes {
		t.Errorf("the file has %d bytes, and was to have %d", size, document.Mixes[0].Bytes)
	}
	evalstest.Contains(t, document.Verdict[0], "% less than the", "of quant:Q2_0")

	moeval(t, 0, append(strings.Fields(`kld --ref tiny-BF16.gguf --imatrix run/imatrix.gguf --out check
		--coder tiny-mix-260KB.gguf --coder quant:@run/recipes/260KB.txt`), onTestText...)...)
	sameTokens(t, "run/mix-260KB", "check/tiny-mix-260KB")
	sameTokens(t, "run/mix-260KB", "check/260KB.txt")
	groups := decode[compare.Comparison](t, moeval(t, 0, "compare", "run", "check", "--json").stdout).Groups
	if len(groups) != 1 || len(groups[0].Entries) != 4 {
		t.Errorf("the two runs' coders are not ranked together: %d groups", len(groups))
	}

	again := strings.Fields("mix --ref tiny-BF16.gguf --sensitivities run --size 260KB --no-measure")
	printed := moeval(t, 0, append(again, "--out", "again", "--write", "other")...)
	evalstest.Contains(t, oneLine(printed.stdout), "was not measured. Its predicted KLD")
	checkMixFolder(t, "again")
	for _, name := range []string{"recipes/260KB.txt", "imatrix.gguf", "sensitivities.json"} {
		if readText(t, "again", name) != readText(t, "run", name) {
			t.Errorf("%s differs", name)
		}
	}
	if readText(t, "other/tiny-mix-260KB.gguf") != string(written) || mixesIn(t, "again").Mixes[0].MeanKLD != nil {
		t.Error("the saved sensitivities give another file, or a measurement")
	}
	evalstest.Contains(t, readText(t, "again", "report.md"), "--sensitivities sensitivities.json")
	evalstest.Contains(t, moeval(t, statusError, "compare", "again").stderr, "--no-measure")

	before := filesIn(t, "run")
	for _, input := range [][]string{
		{"--sensitivities", "run"}, {"--sensitivities", "run/sensitivities.json"}, {"--imatrix", "run/imatrix.dat"},
	} {
		words := append(strings.Fields("mix --ref tiny-BF16.gguf --size 7bpw --no-measure --out run --force"), input...)
		evalstest.Contains(t, moeval(t, statusError, words...).stderr, "not even --force")
	}
	if fmt.Sprint(filesIn(t, "run")) != fmt.Sprint(before) {
		t.Error("a refused run changed its input")
	}
}

func TestAMixOfSafetensorsIsItsRecipe(t *testing.T) {
	ref := modeltest.WideMixtral(t).Write()
	mix := inMixing(t)
	arguments := mix("--ref", ref, "--size", "4.6bpw", "--calibration-limit", "2", "--out", "run")
	evalstest.Contains(t, moeval(t, statusError, append(arguments, "--write", "files")...).stderr, "needs a GGUF ref")
	if exists("run") || exists("files") {
		t.Error("a refused run has left a folder")
	}
	moeval(t, 0, arguments...)
	evalstest.Contains(t, readText(t, "run/recipes/4.6bpw.txt"), "_k\n")
	moeval(t, 0, append([]string{
		"kld", "--ref", ref, "--imatrix", "run/imatrix.gguf", "--coder", "quant:@run/recipes/4.6bpw.txt",
		"--out", "check",
	}, onTestText...)...)
	sameTokens(t, "run/mix-4.6bpw", "check")
}

func TestTheLeastSizeIsAccepted(t *testing.T) {
	inMixing(t)
	sized := func(size string) []string {
		return strings.Fields("mix --ref tiny-BF16.gguf --calibration calib.txt --no-measure --json --size " + size)
	}
	refusal := moeval(t, statusError, sized("1KB")...).stderr
	least := regexp.MustCompile(`least is (\d+) bytes, or (\S+bpw)`).FindStringSubmatch(refusal)
	if least == nil {
		t.Fatal(refusal)
	}
	bytes, err := strconv.ParseInt(least[1], 10, 64)
	evalstest.Must(t, err)
	moeval(t, statusError, sized(fmt.Sprint(bytes-1))...)
	got := decode[mixdoc.Document](t, moeval(t, 0, sized(least[1]+" --size "+least[2])...).stdout)
	if got.Mixes[0].Bytes > bytes {
		t.Errorf("the least mix has %d bytes, beyond its %d", got.Mixes[0].Bytes, bytes)
	}
}

func TestWrongUsageOfMix(t *testing.T) {
	isolate(t)
	for line, phrase := range map[string]string{
		"":                                              "--size",
		"--size large":                                  "no size",
		"--size 5bpw --size 5BPW":                       "twice",
		"--size 5bpw --experts-size 4.5":                "--experts-size",
		"--size 5bpw --pin attn":                        "REGEX=TYPE",
		"--size 5bpw --pin attn=q9":                     `"Q9" is no type`,
		"--size 5bpw --types q4_k_m":                    "is no type",
		"--size 5bpw --probe-tokens 0":                  "--probe-tokens",
		"--size 5bpw --shard 0/2":                       "unknown flag",
		"--size 5bpw other.gguf":                        "--coder and --from",
		"--size 5bpw --no-measure --coder demo":         "leave out --coder",
		"--size 5bpw --sensitivities a --imatrix b":     "leave out --imatrix",
		"--size 5bpw --no-measure --fail-if mean_kld>1": "is null",
	} {
		arguments := strings.Fields("mix --ref demo " + line)
		evalstest.Contains(t, moeval(t, statusUsage, arguments...).stderr, phrase)
	}
	nothingWritten(t)
}

// interrupter ends a run when it is first written to.
type interrupter context.CancelFunc

func (cancel interrupter) Write(text []byte) (int, error) {
	cancel()
	return len(text), nil
}

func TestAMixResumesUntilItsFileIsWritten(t *testing.T) {
	mix := inMixing(t)
	t.Setenv(saveVariable, "100")
	moeval(t, 0, mix("--size", "6bpw", "--out", "whole", "--write", "first")...)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	arguments := mix("--size", "6bpw", "--out", "run", "--write", "second")
	status := run(ctx, arguments, interrupter(cancel), new(bytes.Buffer))
	if status != statusInterrupted || exists("second/tiny-mix-6bpw.gguf") {
		t.Fatalf("a run that was interrupted after its summary has the status %d, or its file", status)
	}
	resumed := moeval(t, 0, mix("--size", "6bpw", "--out", "run", "--write", "third")...)
	evalstest.Contains(t, resumed.stderr, "the imatrix resumes", "the probing resumes", "the comparison resumes")
	sameTokens(t, "run/mix-6bpw", "whole/mix-6bpw")
	if readText(t, "third/tiny-mix-6bpw.gguf") != readText(t, "first/tiny-mix-6bpw.gguf") {
		t.Error("the resumed run wrote other bytes")
	}
	checkMixFolder(t, "run")
}

func TestOddNamesStayTextInAMixsPages(t *testing.T) {
	donor := modeltest.GGUF(t, "granitemoe")
	for _, name := range donor.Names() {
		if strings.Contains(name, "_exps.") {
			donor.Encode(name, "MXFP4")
		}
	}
	mix := inMixing(t)
	const ref, calibration = "private/<b>it's $(x)-BF16.gguf", "private/a*b|c.txt"
	put(t, ref, evalstest.Read(t, "tiny-BF16.gguf"))
	put(t, "private/first.gguf", evalstest.Read(t, donor.Write()))
	put(t, "private/second.gguf", evalstest.Read(t, donor.Write()))
	put(t, calibration, []byte("Seven geese cross the yard at dawn."))
	moeval(t, 0, mix("--ref", ref, "--size", "9bpw", "--experts-size", "4.25bpw", "--calibration", calibration,
		"--from", "private/first.gguf", "private/second.gguf", "--coder", "private/first.gguf",
		"--pin", "token_embd|^output=q8_0", "--out=-my run")...)

	evalstest.Contains(t, *mixesIn(t, "-my run").Mixes[0].Commands.LlamaCpp, `--imatrix './-my run/imatrix.gguf'`,
		`'private/<b>it'\''s $(x)-BF16.gguf' '<b>it'\''s $(x)-mix-9bpw-experts-4.25bpw-llamacpp.gguf' Q8_0`)
	evalstest.Contains(t, readText(t, "-my run", "report.md"), "## &lt;b&gt;it's \\$(x)", `a\*b\|c.txt`,
		"--from first.gguf", "--from second.gguf", "--pin 'token_embd|^output=q8_0'", "--coder first.gguf")
	if strings.Contains(readText(t, "-my run", "report.html"), "<b>it") {
		t.Error("a name is markup in report.html")
	}
	for path, text := range filesIn(t, "-my run") {
		public := slices.Contains([]string{".md", ".csv", ".svg"}, filepath.Ext(path))
		if public && strings.Contains(text, "private") {
			t.Errorf("%s names a folder", path)
		}
	}
}
