package server

import (
	"context"
	"strconv"
	"strings"
)

// llamaDefaults are those of llama-server's build. It lists them mixed with what the GGUF file and its own command
// line say, so only another value shows that something was said.
var llamaDefaults = map[string]float64{
	"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05, "repeat_penalty": 1,
}

// Defaults returns what a server tells of how its model is to be sampled, by llama.cpp's names. vLLM and SGLang
// tell nothing.
func (c *Client) Defaults(ctx context.Context) (map[string]float64, error) {
	told := map[string]float64{}
	var err error
	switch c.dialect {
	case LlamaServer:
		var reply struct {
			Settings struct{ Params object } `json:"default_generation_settings"`
		}
		err = c.call(ctx, request{url: c.propertiesURL(), probe: true}, &reply)
		for name, usual := range llamaDefaults {
			value, given := reply.Settings.Params[name].(float64)
			if given && float32(value) != float32(usual) {
				told[name] = value
			}
		}
	case Ollama:
		var reply struct{ Parameters string } // a name and a value on each line
		err = c.call(ctx, request{url: c.root + "/api/show", body: object{"model": c.model}, probe: true}, &reply)
		for line := range strings.Lines(reply.Parameters) {
			name, text, _ := strings.Cut(line, " ")
			if value, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
				told[name] = value
			}
		}
	}
	if hidden(err) {
		err = nil
	}
	return told, err
}
