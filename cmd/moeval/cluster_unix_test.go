//go:build unix

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
)

// A limit on the size of files fails a write as a full disk does.
func TestAFullDiskLosesNothing(t *testing.T) {
	isolate(t)
	t.Setenv(saveVariable, "100")
	arguments := onDemo("aime2025", "quant:Q4_0", "--mode", "generate", "--samples", "1", "--max-tokens", "8",
		"--limit", "12")
	moeval(t, 0, append(arguments, "--out", "whole")...)
	for _, c := range []struct {
		bytes   string
		phrases []string
	}{
		{"3000", []string{"cannot save a response", "the same command resumes"}},
		{"9000", []string{"the generation resumes", "progress cannot be saved", "file too large"}},
	} {
		t.Setenv(fileLimit, c.bytes)
		var stderr strings.Builder
		child := asProgram(t, append(arguments, "--out", "run")...)
		child.Stderr = &stderr
		_ = child.Run()
		evalstest.Contains(t, stderr.String(), c.phrases...)
		if child.ProcessState.ExitCode() != statusError || exists("run/result.json") {
			t.Fatalf("%v\n%s", child.ProcessState, &stderr)
		}
	}
	moeval(t, 0, append(arguments, "--out", "run")...)
	evalstest.SameLines(t, "the resumed run", measured(t, "run"), measured(t, "whole"))
}

// sbatch runs each job at once, and moeval only notes how it was called.
func TestTheSlurmScript(t *testing.T) {
	bash, script := testenv.Program(t, "bash"), filepath.Join(testenv.Root(t), "docs", "cluster", "slurm.sh")
	isolate(t)
	for name, text := range map[string]string{
		"moeval": `printf '[%s]' "$@" >>calls; echo >>calls; until [ "$1" = --out ]; do shift; done
			mkdir -p "$2"; touch "$2/result.json"`,
		"sbatch": `tasks=0; while [[ $1 = --* ]]; do [[ $1 = --array=* ]] && tasks=${1##*-}
			[[ $1 = --dep* ]] && echo $1 >>calls; shift; done
			for ((task = 0; task <= tasks; task++)); do SLURM_CPUS_ON_NODE=4 SLURM_MEM_PER_NODE=1000 \
			SLURM_ARRAY_TASK_ID=$task bash "$@"; done; echo '7;cluster'`,
	} {
		evalstest.Must(t, os.WriteFile(name, []byte("#!"+bash+"\n"+text+"\n"), 0o700))
	}
	here, _ := os.Getwd()
	t.Setenv("PATH", here+":"+os.Getenv("PATH"))
	submit := func(data string, more ...string) error {
		return exec.CommandContext(t.Context(), bash,
			append([]string{script, "2", "my run", "kld", "--data", data}, more...)...).Run()
	}
	evalstest.Must(t, submit("a $(b).txt", "--fail-if", "mean_kld>1"))
	if submit("a $(b).txt") == nil {
		t.Error("a finished run was submitted again")
	}
	evalstest.Must(t, errors.Join(os.RemoveAll("my run/merged"), os.RemoveAll("my run/shard-1")))
	if submit("other.txt") == nil {
		t.Error("another command was submitted")
	}
	evalstest.Must(t, submit("a $(b).txt", "--memory", "1G"))
	want := `[kld][--threads][4][--memory][750M][--data][a $(b).txt][--shard][0/2][--out][my run/shard-0]
[kld][--threads][4][--memory][750M][--data][a $(b).txt][--shard][1/2][--out][my run/shard-1]
--dependency=afterok:7
[merge][my run/shard-0][my run/shard-1][--out][my run/merged][--fail-if][mean_kld>1]
[kld][--threads][4][--data][a $(b).txt][--memory][1G][--shard][1/2][--out][my run/shard-1]
--dependency=afterok:7
[merge][my run/shard-0][my run/shard-1][--out][my run/merged]
`
	if got := readText(t, "calls"); got != want {
		t.Errorf("got\n%s", got)
	}
}

// Here sbatch passes on only the variables that --export names, as it does where SBATCH_EXPORT is NONE.
func TestTheSlurmScriptWithoutAnEnvironment(t *testing.T) {
	bash, script := testenv.Program(t, "bash"), filepath.Join(testenv.Root(t), "docs", "cluster", "slurm.sh")
	isolate(t)
	for name, text := range map[string]string{
		"own moeval": `echo "$1 ${HF_HOME-} ${HF_TOKEN-} ${UNRELATED-}" >>calls`,
		"sbatch": `echo "$@" >>lines; kept=()
			while [[ $1 = --* ]]; do [[ $1 = --export=* ]] && names=${1#*=}; shift; done
			for name in ${names//,/ }; do kept+=("$name=${!name}"); done
			env -i "${kept[@]}" SLURM_CPUS_ON_NODE=4 SLURM_ARRAY_TASK_ID=0 "$BASH" "$@" && echo 7`,
	} {
		evalstest.Must(t, os.WriteFile(name, []byte("#!"+bash+"\n"+text+"\n"), 0o700))
	}
	here, _ := os.Getwd()
	for name, value := range map[string]string{
		"PATH": here + ":" + os.Getenv("PATH"), "MOEVAL": here + "/own moeval", "SBATCH_EXPORT": "NONE",
		"HF_HOME": "/cache", "HF_TOKEN": "hf_secret", "UNRELATED": "held back",
	} {
		t.Setenv(name, value)
	}
	if output, err := exec.CommandContext(t.Context(), bash, script, "1", "run", "kld").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if got := readText(t, "calls"); got != "kld /cache hf_secret \nmerge /cache hf_secret \n" {
		t.Errorf("got\n%s", got)
	}
	if lines := readText(t, "lines"); strings.Contains(lines, "hf_secret") {
		t.Errorf("the token is on sbatch's command line:\n%s", lines)
	}
}
