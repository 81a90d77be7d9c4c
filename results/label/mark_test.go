package label

import "testing"

func TestMarkComesBeforeTheFormat(t *testing.T) {
	for stem, want := range map[string]string{
		"Qwen3-30B-A3B-Q4_K_M":    "Qwen3-30B-A3B-REAP24of32-Q4_K_M",
		"Qwen3-30B-A3B-UD-IQ2_M":  "Qwen3-30B-A3B-REAP24of32-UD-IQ2_M",
		"Qwen3-30B-A3B.i1-Q4_K_M": "Qwen3-30B-A3B-REAP24of32.i1-Q4_K_M",
		"Qwen3-30B-A3B":           "Qwen3-30B-A3B-REAP24of32",
		"Q8_0":                    "REAP24of32-Q8_0",
	} {
		if got := Marked(stem, "REAP24of32"); got != want {
			t.Errorf("%s becomes %s, want %s", stem, got, want)
		}
	}
}

func TestPrunedFilesNeverPassForUnpruned(t *testing.T) {
	for _, other := range []string{"q/Tiny-1B-Q4_K_M.gguf", "q/Tiny-1B-REAP24of32-Q8_0.gguf", "q/Q8_0.gguf"} {
		got := All([]Model{{Source: "q/Tiny-1B-REAP24of32-Q4_K_M.gguf"}, {Source: other}})[0].Text
		if got != "REAP24of32-Q4_K_M" {
			t.Errorf("beside %s it is %s", other, got)
		}
	}
}
