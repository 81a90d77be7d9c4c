package chat

import "testing"

func TestSwitchesUnderOtherNames(t *testing.T) {
	const byMode = `{% if thinking_mode == "enabled" %}on` +
		`{% elif thinking_mode == 'disabled' %}off{% else %}own{% endif %}`
	// This one has other words for the mode, and would be misled by those above.
	const derived = `{% if thinking_mode is not defined %}` +
		`{% set thinking_mode = "thinking" if enable_thinking else "chat" %}{% endif %}{{ thinking_mode }}`
	const byStrength = `{{ reasoning_strength if reasoning_strength is defined else "own" }}`
	for _, c := range []struct {
		source  string
		options Options
		want    string
	}{
		{byMode, Options{Thinking: new(true)}, "on"},
		{byMode, Options{Thinking: new(false)}, "off"},
		{byMode, Options{}, "own"},
		{derived, Options{Thinking: new(true)}, "thinking"},
		{byStrength, Options{Effort: "low"}, "low"},
		{byStrength, Options{}, "own"},
	} {
		template := goldenTemplate{Source: c.source, EOS: "</s>"}.mustCompile(t, "bytes")
		if got, err := template.Render([]Message{{Role: "user", Content: "Hi"}}, c.options); got != c.want {
			t.Errorf("%s with %+v gave %q, want %q; %v", c.source, c.options, got, c.want, err)
		}
	}
}
