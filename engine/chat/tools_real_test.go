//go:build real

package chat

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

// publishedGolden is what tools/tool_goldens.py wrote.
type publishedGolden struct {
	Chats   [][]Message
	Digests map[string][]string // by template and chat
}

var markerSpelling = regexp.MustCompile(`<[|｜][^<>\s'"]{1,40}>|<[a-z_]+\|>|\[/?[A-Z_]{3,}\]|</?think>`)

// publishedTemplate compiles one that the Jinja library's module holds, with a token for each of its markers.
func publishedTemplate(t *testing.T, module, name string) *Template {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(module, "testdata", "templates", name+".jinja"))
	if err != nil {
		t.Fatal(err)
	}
	markers := markerSpelling.FindAllString(string(source), -1)
	return goldenTemplate{Source: string(source), EOS: "</s>", markers: markers}.mustCompile(t, "bytes")
}

func TestRealTemplatesRenderToolsAsTransformersDoes(t *testing.T) {
	listing := exec.CommandContext(t.Context(), testenv.Program(t, "go"),
		"list", "-m", "-f", "{{.Dir}}", "github.com/ardanlabs/jinja")
	module, err := listing.Output()
	if err != nil {
		t.Fatal(err)
	}
	// What each family's model writes for the first chat's call, worked out from its template.
	const arguments = `{"town": "Zürich's \"Z\"", "items": [1, 2]}`
	calls := map[string]string{
		"Qwen3-8B-Q8_0": "<tool_call>\n" + `{"name": "weather", "arguments": ` + arguments +
			"}\n</tool_call><|im_end|>",
		"Llama-3.2-1B-Instruct-GGUF":         `{"name": "weather", "parameters": ` + arguments + "}<|eot_id|>",
		"Ministral-3-14B-Instruct-2512-Q4_0": "[TOOL_CALLS]weather[ARGS]" + arguments + "</s>",
		"gpt-oss-20b-Q8_0": " to=functions.weather<|channel|>commentary json<|message|>" +
			arguments + "<|call|>",
		"GLM-5.2": `<tool_call>weather<arg_key>town</arg_key><arg_value>Zürich's "Z"</arg_value>` +
			"<arg_key>items</arg_key><arg_value>[1, 2]</arg_value></tool_call>",
	}
	golden := readGolden[publishedGolden](t, "published")
	for name, digests := range golden.Digests {
		template := publishedTemplate(t, strings.TrimSpace(string(module)), name)
		for index, messages := range golden.Chats {
			text, err := template.Render(messages, Options{})
			if got := fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))); err != nil || got != digests[index] {
				t.Errorf("%s, chat %d: error %v, or another text than transformers':\n%s", name, index, err, text)
			}
			if want, known := calls[name]; known && index == 0 {
				delete(calls, name)
				if got := written(t, template, messages); len(got) != 2 || got[0] != want {
					t.Errorf("%s: the assistant wrote %q, want first %q", name, got, want)
				}
			}
		}
	}
	if len(calls) > 0 {
		t.Errorf("no template for %v", calls)
	}
}

func written(t *testing.T, template *Template, messages []Message) (replies []string) {
	t.Helper()
	text, _ := template.Render(messages, Options{}) // as it just did
	spans, err := template.replySpans(messages, 0, nil, text)
	if err != nil {
		t.Error(err)
	}
	for _, span := range spans {
		replies = append(replies, text[span.Start:span.End])
	}
	return replies
}
