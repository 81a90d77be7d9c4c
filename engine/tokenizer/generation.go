package tokenizer

import (
	"encoding/json"
	"io/fs"
)

// GenerationConfig returns the members of a folder's generation_config.json, and none if there is no such file.
func GenerationConfig(folder fs.FS) (map[string]json.RawMessage, error) {
	return readObject(folder, "generation_config.json")
}
