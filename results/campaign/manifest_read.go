package campaign

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/internal/secrets"
)

type keys = map[string]json.RawMessage

// programKeys are those under which someone might try to name the server's program.
var programKeys = []string{"program", "server", "command", "executable", "binary"}

const noProgram = "a manifest cannot name the server's program, which comes from --server"

// ReadManifest reads a manifest of either form, fills in its defaults and checks it.
func ReadManifest(path string) (Manifest, error) {
	text, err := files.ReadJSON(path)
	if err != nil {
		return Manifest{}, err
	}
	m, err := ParseManifest(text)
	if err != nil {
		return m, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// IsShortManifest reports whether no cell has the published form's keys.
func IsShortManifest(text []byte) bool {
	var outline struct{ Cells []keys }
	_ = json.Unmarshal(text, &outline) // ParseManifest says what is wrong
	return !slices.ContainsFunc(outline.Cells, func(cell keys) bool {
		return cell["configuration"] != nil || cell["model_files"] != nil
	})
}

// ParseManifest is ReadManifest for the JSON itself.
func ParseManifest(text []byte) (Manifest, error) {
	known := secrets.FromEnvironment()
	known.LearnJSON(text)
	m, err := parse(text)
	if err != nil {
		return m, known.HideError(err)
	}
	for at := range m.Cells {
		m.Cells[at].Configuration.hideSecrets(known)
	}
	m.Text, m.Secrets = known.HideJSON(text), known
	return m, known.HideError(m.complete())
}

// hideSecrets keeps them out of the ids, which may be made from a model's URL. It also learns those that show only
// now that a cell's arguments have been joined to the manifest's.
func (c *Configuration) hideSecrets(known *secrets.Set) {
	c.ID = known.Hide(c.ID)
	if c.EndToEnd != nil {
		known.Learn(c.EndToEnd.Arguments)
	}
	if c.Benchmark != nil {
		known.Learn(c.Benchmark.Arguments)
	}
	if c.Runtime != nil {
		known.Learn(c.Runtime.Arguments)
		c.Runtime.Generation.SerialControl = known.Hide(c.Runtime.Generation.SerialControl)
	}
}

func parse(text []byte) (m Manifest, err error) {
	var head struct {
		Schema int
		Cells  json.RawMessage
	}
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return m, errors.New("a manifest is a JSON object")
	} else if err := decode(text, &head, false); err != nil {
		return m, err
	} else if head.Schema > ManifestSchema {
		return m, fmt.Errorf("its schema is %d, and this moeval reads up to %d: update moeval",
			head.Schema, ManifestSchema)
	}
	var cells []struct{}
	_ = json.Unmarshal(head.Cells, &cells) // other faults are named below
	if len(cells) > mostCells {
		return m, fmt.Errorf("it has %d cells, and the limit is %d", len(cells), mostCells)
	}
	if IsShortManifest(text) {
		m, err = expand(text)
	} else if err = decode(text, &m, false); err == nil {
		m.Warnings = ignoredPrograms(text)
	}
	return m, err
}

func decode(text []byte, target any, strict bool) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if strict {
		decoder.DisallowUnknownFields()
	}
	err := decoder.Decode(target)
	if err == nil {
		return nil
	}
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is && mismatch.Field != "" {
		field := strings.NewReplacer("Serving.", "", "shortCell.", "").Replace(mismatch.Field)
		return fmt.Errorf("%s cannot be a JSON %s", field, mismatch.Value)
	} else if is {
		return fmt.Errorf("it cannot be a JSON %s", mismatch.Value)
	}
	// encoding/json has no type for this error.
	key, unknown := strings.CutPrefix(err.Error(), "json: unknown field ")
	if unknown && slices.Contains(programKeys, strings.Trim(key, `"`)) {
		return fmt.Errorf("the key %s is refused: %s", key, noProgram)
	} else if unknown {
		return fmt.Errorf("the key %s is unknown there", key)
	}
	return err
}

func ignoredPrograms(text []byte) (warnings []string) {
	var tree any
	_ = json.Unmarshal(text, &tree) // it has been decoded once
	for _, key := range programKeys {
		if holds(tree, key) {
			warnings = append(warnings, fmt.Sprintf("the manifest's key %q is ignored: %s", key, noProgram))
		}
	}
	return warnings
}

// holds looks for a key everywhere but in the bodies of requests.
func holds(tree any, key string) bool {
	switch tree := tree.(type) {
	case []any:
		return slices.ContainsFunc(tree, func(item any) bool { return holds(item, key) })
	case map[string]any:
		for name, value := range tree {
			if name == key || name != "body" && holds(value, key) {
				return true
			}
		}
	}
	return false
}
