package mix

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/moeval/moeval/internal/files"
)

// ReadSensitivities takes the folder of a run, or the SensitivitiesFile in it. It also returns the path of the
// ImatrixFile that belongs to them.
func ReadSensitivities(path string) (s *Sensitivities, imatrix string, err error) {
	if filepath.Ext(path) != ".json" {
		path = filepath.Join(path, SensitivitiesFile)
	}
	text, err := files.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", fmt.Errorf("there is no %s: name the folder of a finished run of 'moeval mix'", path)
	} else if err != nil {
		return nil, "", fmt.Errorf("%s: %w", path, files.Cause(err))
	}
	s = new(Sensitivities)
	err = json.Unmarshal(text, s)
	switch {
	case s.Kind == SensitivitiesKind && s.FormatVersion > SensitivitiesFormatVersion:
		return nil, "", fmt.Errorf("%s has format version %d, from a newer moeval: upgrade", path, s.FormatVersion)
	case err != nil:
		return nil, "", fmt.Errorf("%s is damaged: %w", path, err)
	case s.Kind != SensitivitiesKind || s.FormatVersion < 1:
		return nil, "", fmt.Errorf("%s holds no sensitivities: name the folder of a run of 'moeval mix'", path)
	}
	for _, tensor := range s.Tensors {
		if !tensor.isPossible() {
			return nil, "", fmt.Errorf("%s is damaged: %s has a figure below 0", path, tensor.Name)
		}
	}
	return s, filepath.Join(filepath.Dir(path), ImatrixFile), nil
}

func (t Tensor) isPossible() bool {
	for _, cost := range t.Types {
		if cost.RelativeError != nil && *cost.RelativeError < 0 {
			return false
		}
	}
	return t.ProbeKLD == nil || *t.ProbeKLD >= 0
}
