package campaign_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/campaign"
	"github.com/moeval/moeval/results/resultstest"
	"github.com/moeval/moeval/results/schema"
)

// The samples are released files, so each of their keys must stay. Never rewrite them.
func TestVersion1KeepsItsKeys(t *testing.T) {
	for _, sample := range []struct {
		file   string
		schema schema.Document
		target any
	}{
		{"version-1", campaign.Schema, &campaign.Document{}},
		{"best-1", campaign.BestSchema, &campaign.Best{}},
		{"exchange-1", campaign.ExchangeSchema, &campaign.Exchange{}},
	} {
		text := evalstest.Read(t, "testdata/"+sample.file+".json")
		evalstest.Must(t, resultstest.Validate(t, sample.schema, false, text))
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		evalstest.Must(t, decoder.Decode(sample.target))
	}
	recorded, err := campaign.ReadRecorded("testdata/version-1.json")
	evalstest.Must(t, err)
	best, err := campaign.ReadBest("testdata/best-1.json")
	evalstest.Must(t, err)
	if requests := recorded.Of("other"); len(requests) != 4 || len(requests[3].Completion) != 4 ||
		best.Records[0].PromptTokens != 192 {
		t.Errorf("got %+v and %+v", requests, best)
	}
}

func TestANewerVersionIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file.json")
	evalstest.Must(t, os.WriteFile(path, []byte(`{"records": 1, "cells": 1, "format_version": 2}`), 0o600))
	_, bestErr := campaign.ReadBest(path)
	_, recordedErr := campaign.ReadRecorded(path)
	if bestErr == nil || recordedErr == nil {
		t.Fatal(bestErr, recordedErr)
	}
	evalstest.Contains(t, bestErr.Error(), "update moeval")
	evalstest.Contains(t, recordedErr.Error(), "update moeval")
}
