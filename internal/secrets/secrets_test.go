package secrets

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestArguments(t *testing.T) {
	for given, want := range map[string]string{
		"--api-key|k|--port|1":                "--api-key|[key]|--port|1",
		"--api-key|one|two|-tp|2":             "--api-key|[key]|[key]|-tp|2",
		"--api_key=a b|m.gguf":                "--api_key=[key]|m.gguf",
		"-hft|-x7|--hf-token=t|--hf-tok|t":    "-hft|[key]|--hf-token=[key]|--hf-tok|[key]",
		"--api-key|--Zq8w|--port|1":           "--api-key|[key]|--port|1",
		"--api-key|--open-sesame|-c|1":        "--api-key|[key]|-c|1",
		"--api-key|-Zq8w|--Lm4R|k|-ngl|1":     "--api-key|[key]|[key]|[key]|-ngl|1",
		"--api-key --Zq8w --seed 1":           "--api-key [key] --seed 1",
		"--auth-token|--Zq8w":                 "--auth-token|[key]",
		"--hf-token|--seed|1":                 "--hf-token|--seed|1",
		"--admin-api-key|k|--ssl-key-file|a":  "--admin-api-key|[key]|--ssl-key-file|a",
		"--ssl-keyfile-password|p":            "--ssl-keyfile-password|[key]",
		"--env|HF_TOKEN=t|--env=MY_API_KEY=k": "--env|HF_TOKEN=[key]|--env=MY_API_KEY=[key]",
		"--api-key k --seed 1":                "--api-key [key] --seed 1",
		"-H|Authorization: Bearer abc":        "-H|Authorization: Bearer [key]",
		`--extra|{"apiKey": "k", "n": 2}`:     `--extra|{"apiKey": "[key]", "n": 2}`,
		"-mu|https://me:p/w@h/m.gguf?token=t": "-mu|https://[key]@h/m.gguf?token=[key]",
		"s3://b/m?X-Amz-Signature=ab&part=1":  "s3://b/m?X-Amz-Signature=[key]&part=1",
		"http://host:80/org/name@main":        "http://host:80/org/name@main",
		"--max-tokens|9|--tokenizer|t|--eos-token|x|--cache-type-k|q8_0|--api-server-count|2|--hf-repo|a/b": "",
		"--override-kv|tokenizer.ggml.add_bos_token=bool:false":                                             "",
	} {
		if want == "" {
			want = given
		}
		if got := strings.Join(new(Set).HideArguments(strings.Split(given, "|")), "|"); got != want {
			t.Errorf("%s gives %s, want %s", given, got, want)
		}
	}
}

func TestOutput(t *testing.T) {
	file := filepath.Join(t.TempDir(), "keys")
	if err := os.WriteFile(file, []byte("first-in-file\r\nsecond-in-file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SOME_SERVICE_TOKEN", "from/the&environment")
	t.Setenv("TOKENIZERS_PARALLELISM", "sometimes")
	s := FromEnvironment()
	s.Learn([]string{"--api-key", "tiny,longer-one", "--api-key-file", file, "me:bare-password@host:80/v1"})
	for given, want := range map[string]string{
		"accepts tiny and xlonger-onex, not destiny":       "accepts [key] and x[key]x, not destiny",
		"first-in-file second-in-file bare-password":       "[key] [key] [key]",
		`from\/the&environment from/the\u0026environment`:  "[key] [key]",
		"GET /?x=from%2Fthe%26environment sometimes":       "GET /?x=[key] sometimes",
		"Args(api_key='k1', hf_token=None, port=1)":        "Args(api_key='[key]', hf_token=None, port=1)",
		"{'api_key': ['k1', 'k2'], 'host': 'h'}":           "{'api_key': ['[key]', '[key]'], 'host': 'h'}",
		"['serve', '--api-key', 'k1', '--seed', '1']":      "['serve', '--api-key', '[key]', '--seed', '1']",
		`{"error": "bad {\"api_key\": \"k1\"}"}`:           `{"error": "bad {\"api_key\": \"[key]\"}"}`,
		"sent Bearer k1 and hf_" + strings.Repeat("a", 34): "sent Bearer [key] and [key]",
		"Args(api_key=['--k1'], port=1)":                   "Args(api_key=['[key]'], port=1)",
		"BOS token = 1 '<s>', key = general.name":          "BOS token = 1 '<s>', key = general.name",
	} {
		if got := s.HideOutput(given); got != want {
			t.Errorf("%s gives %s, want %s", given, got, want)
		} else if again := s.HideOutput(got); again != got {
			t.Errorf("%s is hidden again as %s", got, again)
		}
	}
	if text := "a tiny reply: password=swordfish"; s.Hide(text) != text {
		t.Errorf("honest text became %s", s.Hide(text))
	}
	err := s.HideError(fmt.Errorf("longer-one: %w", fs.ErrNotExist))
	if !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "longer-one") {
		t.Errorf("got %v", err)
	}
}

func TestJSONKeepsAllButItsSecrets(t *testing.T) {
	const document = `{ "note":"uses %s",
	"args" : [ "--api-key",%q , "--n", "1e2" ], "n": 1.50, "pin_token": %s,
	"env": {"CUDA": %q, "DEPTH": 3}, "args": ["--hf-token", %q],
	"body": {"messages": [{"content": "password: swordfish \u00e9"}]} }`
	given := fmt.Sprintf(document, "the-long-key", "the-long-key", "1234", "0,1", "t")
	s := &Set{}
	s.LearnJSON([]byte(given))
	got := string(s.HideJSON([]byte(given)))
	want := fmt.Sprintf(document, Mask, Mask, `"[key]"`, Mask, Mask)
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestAReplyStaysJSON(t *testing.T) {
	s := &Set{}
	s.Add("4096")
	const reply = `{"n_ctx": 4096, "admin_api_key": %q, "api_key": null, "message": "%s is wrong", "eos_token": "</s>"}`
	if got, want := s.HideReply(fmt.Sprintf(reply, "k", "4096")), fmt.Sprintf(reply, Mask, Mask); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

type sink struct {
	strings.Builder
	err error
}

func (s *sink) Close() error { return s.err }

func TestNoSecretSlipsBetweenWrites(t *testing.T) {
	s := &Set{}
	s.Add("the-long-key")
	for _, c := range []struct {
		filler string
		step   int
	}{{"a ", 1}, {"a ", 5}, {strings.Repeat("a", longestLine-5), longestLine + 1}} {
		text := c.filler + "the-long-key\nlast the-long-key"
		target := &sink{err: fs.ErrClosed}
		writer := s.NewWriter(target)
		for at := 0; at < len(text); at += c.step {
			_, _ = writer.Write([]byte(text[at:min(at+c.step, len(text))]))
		}
		if err := writer.Close(); !errors.Is(err, fs.ErrClosed) || target.String() != c.filler+"[key]\nlast [key]" {
			t.Errorf("in steps of %d: %v, %q", c.step, err, strings.TrimPrefix(target.String(), c.filler))
		}
	}
}

func FuzzHiddenJSONIsJSON(f *testing.F) {
	f.Add(`{"a": ["--api-key", "k", 1, ["x"], {"token": [12345, "true"]}], "env": "A=1"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "file") || strings.Contains(strings.ToLower(text), "path") {
			return // it could name a file
		}
		s := &Set{}
		s.LearnJSON([]byte(text))
		s.HideOutput(text)
		if hidden := s.HideJSON([]byte(text)); json.Valid([]byte(text)) && !json.Valid(hidden) {
			t.Errorf("got %s", hidden)
		}
	})
}
