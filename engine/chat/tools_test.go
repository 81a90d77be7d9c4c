package chat

import (
	"strings"
	"testing"
)

func calling(arguments string) []Message {
	return []Message{
		{Role: "user", Content: "Q"},
		{Role: "assistant", Calls: []Call{{ID: "call_abcdefghijkl", Name: "f", Arguments: arguments}}},
		{Role: "tool", Content: "R", CallID: "call_abcdefghijkl"},
	}
}

func TestACallTakesTheFormThatItsTemplateWants(t *testing.T) {
	const usual = "{{ c.id }} {{ c.function.name }}{{ c.function.arguments | tojson }}"
	for call, want := range map[string]string{
		usual: `call_abcdefghijkl f{"b": 1, "a": 2.0} call_abcdefghijkl`,
		"{% if m.content is none %}" + usual + "{% endif %}": `call_abcdefghijkl f{"b": 1, "a": 2.0} call_abcdefghijkl`,
		"{{ c.function.name + c.function.arguments }}":       `f{"b": 1, "a": 2.0} call_abcdefghijkl`,
		"{{ c.function.name }}{{ c.function.arguments }}":    `f{"b": 1, "a": 2.0} call_abcdefghijkl`,
		"{{ c.id }}{{ c.function.arguments | tojson }}":      `functions.f:0{"b": 1, "a": 2.0} functions.f:0`,
		// The id is the start of its sha256sum.
		"{{ raise_exception('9') if c.id | length != 9 }}" + usual: `f553c190c f{"b": 1, "a": 2.0} f553c190c`,
	} {
		source := "{% for m in messages %}{% for c in m.tool_calls %}" + call + " {% endfor %}{{ m.tool_call_id }}" +
			"{% endfor %}"
		template := goldenTemplate{Source: source, EOS: "</s>"}.mustCompile(t, "bytes")
		if got, err := template.Render(calling(`{"b": 1, "a": 2.0}`), Options{}); got != want {
			t.Errorf("%s: got %q, %v; want %q", call, got, err, want)
		}
	}
}

// The expected texts are jinja2's, with transformers' tojson.
func TestArgumentsAreWrittenAsPythonWouldWriteThem(t *testing.T) {
	const arguments = `{"items": ["it's", "\u00a0\"'\n"], "get": [1e-07, 1e+16, -0.0, 10000000000000000000000], ` +
		`"z": {"b": null, "a": true}}`
	for expression, want := range map[string]string{
		"a.get('get') | tojson":     "[1e-07, 1e+16, -0.0, 10000000000000000000000]",
		"a['items']":                `["it's", '\xa0"\'\n']`,
		"'z=' ~ a.z":                "z={'b': None, 'a': True}",
		"a.keys() | join":           "itemsgetz",
		"a.items() | list | length": "3",
		"a.items is sequence":       "False",
		"a['get'][3] is number":     "True",
		"a.get('none', 4)":          "4",
		"'<' | safe + 'a'":          "refused",
	} {
		source := "{% set c = messages[1].tool_calls[0].function %}{% set a = c.arguments %}" +
			"{{ c | tojson }}#{{ " + expression + " if messages | length == 3 }}"
		template := goldenTemplate{Source: source, EOS: "</s>"}.mustCompile(t, "bytes")
		text, err := template.Render(calling(arguments), Options{})
		_, got, _ := strings.Cut(text, "#")
		if err != nil && strings.Contains(err.Error(), "marked safe") {
			got = "refused"
		}
		if got != want {
			t.Errorf("%s: got %q, %v; want %q", expression, got, err, want)
		}
	}
}
