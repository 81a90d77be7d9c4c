package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/internal/files"
)

// quantization returns config.json's quantization_config, or else the file in which ModelOpt may keep it.
func (c *Checkpoint) quantization(folder fs.FS) (settings map[string]any, err error) {
	const modelOptFile = "hf_quant_config.json"
	settings = get[map[string]any](c.Config, nil, "an object", nil, []string{"quantization_config"})
	if len(settings) > 0 {
		return settings, nil
	}
	text, err := files.ReadTextFrom(folder, modelOptFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &settings)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", modelOptFile, err)
	}
	return settings, nil
}

// input returns how the input of a quantised matrix is rounded.
func (c *Checkpoint) input(role device.Role, stem string) device.InputFormat {
	if role == device.Table && !strings.HasSuffix(stem, "head") { // it is read by row, and multiplies nothing
		return device.InputFormat{}
	}
	format, err := c.packed.Input(stem)
	if c.WeightsOnly {
		name := format.String()
		if err != nil {
			name = "an unsupported format"
		}
		if (err != nil || format.Rounds()) && !slices.Contains(c.LeftAlone, name) {
			c.LeftAlone = append(c.LeftAlone, name)
		}
		return device.InputFormat{}
	}
	if err != nil {
		c.Failf("%v\n--weights-only measures the weights alone", err)
	}
	return format
}
