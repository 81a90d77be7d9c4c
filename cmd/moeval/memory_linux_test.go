package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

const childArguments = "MOEVAL_TEST_ARGUMENTS"

// TestResidentMemoryStaysWithinTheBudget runs itself as a child process, whose peak the system reports.
func TestResidentMemoryStaysWithinTheBudget(t *testing.T) {
	if text := os.Getenv(childArguments); text != "" {
		var arguments []string
		if err := json.Unmarshal([]byte(text), &arguments); err != nil {
			t.Fatal(err)
		}
		moeval(t, 0, arguments...)
		status, err := os.ReadFile("/proc/self/status")
		if err != nil {
			t.Fatal(err)
		}
		t.Log(string(status))
		return
	}
	text := filepath.Join(t.TempDir(), "text.txt")
	if err := os.WriteFile(text, []byte(strings.Repeat("1 + 23 = 24, ", 1500)), 0o600); err != nil {
		t.Fatal(err)
	}
	hybrid := modeltest.Oracle(t, "qwen3_next", "ref")
	// Tokenised whole, either would take several times the budget.
	line := strings.Repeat("1 + 23 = 24, ", 80)
	longText := evalstest.File(t, "long.txt", strings.Repeat(line, 30_000))
	manyRows := evalstest.File(t, "rows.jsonl", strings.Repeat(`{"text": "`+line+`"}`+"\n", 30_000))
	for name, arguments := range map[string][]string{
		"text":   {"kld", "--ref", hybrid, "--data", text},
		"probes": {"aime2025", "--ref", hybrid, "--data", "sample"},
		"30 MB":  {"kld", "--ref", hybrid, "--data", longText, "--data", manyRows, "--limit", "2", "--ctx", "64"},
	} {
		arguments = append(arguments, "--coder", "quant:Q4_0", "--threads", "2", "--out", t.TempDir(), "--memory")
		number := func(memory string, pattern string) int {
			encoded, _ := json.Marshal(append(arguments, memory))
			child := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
			child.Env = append(os.Environ(), childArguments+"="+string(encoded))
			output, _ := child.CombinedOutput() // the pattern tells how it went
			match := regexp.MustCompile(pattern).FindSubmatch(output)
			if match == nil {
				t.Fatalf("nothing like %s in\n%s", pattern, output)
			}
			value, _ := strconv.Atoi(string(match[1]))
			return value
		}
		least := number("1M", `needs --memory (\d+)M`)
		if least > 200 {
			t.Errorf("%s asks for %d MiB", name, least)
		}
		if peak := number(strconv.Itoa(least)+"M", `VmHWM:\s*(\d+) kB`) >> 10; peak > least {
			t.Errorf("%s took %d MiB under a budget of %d", name, peak, least)
		}
	}
}
