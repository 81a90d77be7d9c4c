package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/moeval/moeval/internal/files"
)

// readConfig reads config.json, and unwraps a multimodal model's text_config.
func (c *Checkpoint) readConfig(folder fs.FS) error {
	text, err := files.ReadTextFrom(folder, "config.json")
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has no config.json: copy it from the model that these weights came from", c.label)
	} else if err != nil {
		return fmt.Errorf("%s: %w", c.label, err)
	}
	var outer map[string]any
	if err := json.Unmarshal(text, &outer); err != nil {
		return fmt.Errorf("%s: config.json is not a JSON object: %w", c.label, err)
	}
	values := outer
	c.Architecture, _ = outer["model_type"].(string)
	if inner, wrapped := outer["text_config"].(map[string]any); wrapped {
		values, c.Wrapper = inner, c.Architecture
		if name, _ := inner["model_type"].(string); name != "" {
			c.Architecture = name
		}
		for _, key := range []string{"tie_word_embeddings", "quantization_config"} {
			if inner[key] == nil && outer[key] != nil {
				inner[key] = outer[key]
			}
		}
	}
	if c.Architecture == "" {
		return fmt.Errorf("%s: config.json has no model_type, so the architecture is unknown", c.label)
	}
	c.Config = newConfig(c, "", values)
	c.Ignore("vision_config", "audio_config")
	return nil
}
