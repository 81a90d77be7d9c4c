package task

import (
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
)

// Prepared is what every evaluation knows once it has checked all that can be checked, and before its long work.
type Prepared struct {
	Models *llm.Group // nil if it opens none
	// Record has the fingerprints, the warnings so far, and each coder that gets results of its own. Its Settings are
	// those that the evaluation has chosen itself, by their flags' names.
	Record results.Run
	// Outlines have the keys and the nulls that the results will have. Their numbers mean nothing.
	Outlines []any
}

// Close closes the models' files.
func (p *Prepared) Close() error {
	if p.Models == nil {
		return nil
	}
	return p.Models.Close()
}

// Storage is where a run keeps its progress, and finds that of earlier attempts. The zero Storage keeps nothing.
type Storage struct {
	Store   *saving.Store
	Journal Journal
}

// Saved returns the responses that earlier attempts finished.
func (s Storage) Saved() ([]folder.Response, error) {
	if s.Journal == nil {
		return nil, nil
	}
	return s.Journal.Saved()
}

// Save keeps a finished response.
func (s Storage) Save(response folder.Response) error {
	if s.Journal == nil {
		return nil
	}
	return s.Journal.Save(response)
}

// Journal keeps finished responses.
type Journal interface {
	Save(response folder.Response) error
	Saved() ([]folder.Response, error)
}
