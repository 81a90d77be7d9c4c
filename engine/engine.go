// Package engine opens language models for moeval's built-in engine, or on a server.
//
// A model is named by the path of a GGUF file or a Hugging Face folder, by org/name on the Hub
// (optionally with @revision or :QUANT), by "demo", or by the URL of an OpenAI-compatible server
// (optionally with #model). A coder may also be a view of the ref, such as "quant:Q4_0". Opening reads
// headers only, and fails unless every tensor and setting is accounted for.
//
// To compare models from a program, use package evals.
package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/engine/tokenizer"
	"github.com/moeval/moeval/engine/view"
	"github.com/moeval/moeval/internal/hub"
)

// Open opens a ref and its coders, and checks that token ids mean the same to all local ones.
func Open(ctx context.Context, ref string, coders []string, options llm.Options) (*llm.Group, error) {
	views, err := checkNames(ref, coders)
	if err != nil {
		return nil, err
	}
	names := append([]string{ref}, coders...)
	o := &opener{client: hub.New(options.Download), servers: map[string]*server.Client{}}
	o.views, o.evidence = map[int][]view.View{}, view.Evidence{TierPercents: options.TierPercents, Seed: options.Seed}
	o.Close, o.Rank, o.CheckWrite, o.Write = o.close, o.rank, o.checkWrite, o.write
	o.View, o.Advice, o.weightsOnly = o.view, o.advice, options.WeightsOnly
	o.Preview, o.Retyping, o.naming = o.preview, o.retyping, options.Naming
	if err := o.readImatrix(options.Imatrix, slices.Concat(views...)); err != nil {
		return nil, err
	}
	if options.Stream {
		o.streamer = o.client.NewStreamer(ctx, min(max(options.Memory/8, 1), 16<<30))
	}
	// A server that is down should not wait for a download.
	for _, name := range names {
		if err == nil && server.Is(name) && o.servers[name] == nil {
			err = o.connect(ctx, name, options)
		}
	}
	for index, name := range names {
		switch {
		case err != nil:
		case index == 0 && options.LogitsChunks > 0:
			err = o.addLogits(name, coders, options.LogitsChunks)
		case server.Is(name):
			o.addServer(name)
		case index > 0 && views[index-1] != nil:
			err = o.addView(name, views[index-1])
		case index > 0 && options.LeaveOut != nil:
			err = o.addUnlessBroken(ctx, name, options.LeaveOut)
		default:
			err = o.addCheckpoint(ctx, name)
		}
	}
	if err == nil && len(o.Models) == 1 && len(coders) > 0 {
		err = errors.New("none of the coders can be measured")
	}
	if err != nil {
		return nil, errors.Join(err, o.close())
	}
	o.settleServers()
	o.shareStopTokens()
	o.warnOfRoundedRef()
	return &o.Group, nil
}

// checkNames returns each coder's views, so that a mistyped name does not wait for a download.
func checkNames(ref string, coders []string) (views [][]view.View, err error) {
	if server.Is(ref) {
		_, err = server.Parse(ref)
	}
	views = make([][]view.View, len(coders))
	for index, name := range coders {
		switch {
		case err != nil:
		case server.Is(name):
			_, err = server.Parse(name)
		case view.Is(name) && server.Is(ref):
			err = fmt.Errorf("%s is a view of the ref's weights, which a server does not show: name the ref's files",
				name)
		case view.Is(name):
			views[index], err = view.Parse(name)
		case isThere(name): // even a link that leads nowhere is a broken file, and no slip of the hand
		default:
			_, _, err = checkName(name)
		}
	}
	return views, err
}

// opener builds a group of models. The first model added is the ref.
type opener struct {
	llm.Group
	client       *hub.Client
	streamer     *hub.Streamer // nil unless the Hub's weights are read where they are
	checkpoints  []opened
	servers      map[string]*server.Client // by name
	views        map[int][]view.View       // by model
	evidence     view.Evidence
	imatrix      *imatrix.Imatrix // nil unless a view rounds by one
	imatrixNotes []string
	asGGUF       map[string]*container.Tensor // see refTensors
	naming       llm.Naming
	weightsOnly  bool
	logits       *logitsRef // nil unless the ref is such a file
	// The first checkpoint, which is the ref unless that is a server, and its tokenizer.
	first          llm.Model
	firstTokenizer *tokenizer.Tokenizer
	// The stop tokens of a ref that is a folder, and the models that come from GGUF files.
	folderStops []int32
	fromGGUF    []int
}

func (o *opener) close() (err error) {
	if o.streamer != nil {
		o.streamer.Close()
	}
	for _, checkpoint := range o.checkpoints {
		err = errors.Join(err, checkpoint.set.Close())
	}
	for _, client := range o.servers {
		err = errors.Join(err, client.Close())
	}
	return err
}

func (o *opener) limitContext(context int) {
	if context > 0 && (o.Context == 0 || context < o.Context) {
		o.Context = context
	}
}

func (o *opener) locate(ctx context.Context, name string) (place, error) {
	id, onHub, err := checkName(name)
	if err != nil || !onHub || o.streamer == nil {
		return locate(ctx, name, o.client, false)
	}
	model, err := o.streamer.Model(id)
	o.Outgrown = o.streamer.Outgrown
	return place{files: model.Files, label: id.Repository, gguf: model.Main, version: model.Version,
		remote: model.Remote}, err
}

// addUnlessBroken leaves no trace of a coder that cannot be opened.
func (o *opener) addUnlessBroken(ctx context.Context, name string, leaveOut func(string, error)) error {
	warnings, fromGGUF := o.Warnings, o.fromGGUF
	if err := o.addCheckpoint(ctx, name); err != nil && ctx.Err() == nil {
		o.Warnings, o.fromGGUF = warnings, fromGGUF
		leaveOut(name, err)
	}
	return ctx.Err()
}

func (o *opener) addCheckpoint(ctx context.Context, name string) error {
	at, err := o.locate(ctx, name)
	if err != nil {
		return err
	}
	files, err := open(at)
	if err != nil {
		return err
	}
	files.weightsOnly = o.weightsOnly
	o.checkpoints = append(o.checkpoints, files)
	built, checkpoint, err := files.assemble()
	if err != nil {
		return err
	}
	own, err := files.tokenizer()
	if err != nil {
		return err
	}
	model := llm.Model{
		Model: stream.Model{Name: name, Network: built.Network, Remote: at.remote}, Files: len(files.set.Files),
		Paths: files.set.LocalPaths(),
	}
	model.Fingerprint, err = files.set.Fingerprint()
	if err != nil {
		return err
	}
	model.WholeBytes = files.size()
	model.Stored = newStored(files, checkpoint.Used())
	ownText := newText(own)
	model.StopTokens = ownText.stopTokens()
	if at.gguf != "" {
		o.fromGGUF = append(o.fromGGUF, len(o.Models))
	} else if len(o.Models) == 0 {
		o.folderStops, o.evidence.FromFolder = model.StopTokens, true
	}
	// Settings change the model as much as weights do.
	model.Fingerprint = digest(model.Fingerprint, checkpoint.Summary())
	o.noteActivations(&model, checkpoint.LeftAlone)
	model.Weights, model.Bytes = built.Network.Size()
	model.FileBytes, model.DropViews = model.Bytes, func() {
		for _, file := range files.set.Files {
			file.DropViews()
		}
	}
	for _, note := range checkpoint.Notes {
		// By the name as it was given, a warning is known to be about this model.
		o.warn(name + ": " + strings.TrimPrefix(note, files.path()+": "))
	}
	model.Context = built.Context

	if o.logits != nil {
		if err := o.fitToLogits(&model, own); err != nil {
			return err
		}
	} else if o.firstTokenizer == nil {
		o.limitContext(built.Context)
		if len(o.Models) > 0 {
			model.Shared = built.Network.Head.Rows
		}
		o.first, o.firstTokenizer, o.Tokenizer = model, own, ownText
	} else if err := o.compareWithFirst(&model, own); err != nil {
		return err
	} else if o.Models[0].Server == nil {
		if err := o.compareSettings(ctx, &model); err != nil {
			return err
		}
	}
	o.Models = append(o.Models, model)
	return nil
}

func (o *opener) compareWithFirst(coder *llm.Model, own *tokenizer.Tokenizer) error {
	ref := o.first
	shared, warnings, err := tokenizer.Compare(o.firstTokenizer, own)
	if err != nil {
		return fmt.Errorf("%s against %s: %w", coder.Name, ref.Name, err)
	}
	for _, warning := range warnings {
		o.warn(coder.Name + ": " + warning)
	}
	// Heads of one size are compared whole, as PyTorch and llama.cpp would. Otherwise one has padding
	// that the other lacks, and only real tokens count.
	refRows, rows := ref.Network.Head.Rows, coder.Network.Head.Rows
	coder.Shared = min(shared, refRows, rows)
	if refRows == rows && o.firstTokenizer.Size() == own.Size() {
		coder.Shared = rows
	}
	if rows < min(shared, refRows) {
		o.warn(fmt.Sprintf("%s: its head has only %d of the %d tokens, and the models are compared over those",
			coder.Name, rows, shared))
	}
	if len(o.servers) == 0 && !stream.Aligned(ref.Network, coder.Network) {
		o.warn(fmt.Sprintf(
			"%s: it has %d layers of width %d and the ref %d of width %d, so layers and tiers are not measured",
			coder.Name, len(coder.Network.Layers), coder.Network.Hidden, len(ref.Network.Layers), ref.Network.Hidden))
	}
	return nil
}

// shareStopTokens gives GGUF models back the stop tokens that conversion dropped, if the ref knows them. A coder's
// would change the figures of the others.
func (o *opener) shareStopTokens() {
	for _, index := range o.fromGGUF {
		ids := slices.Concat(o.Models[index].StopTokens, o.folderStops)
		slices.Sort(ids)
		o.Models[index].StopTokens = slices.Compact(ids)
	}
}

func (o *opener) warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(o.Warnings, warning) {
			o.Warnings = append(o.Warnings, warning)
		}
	}
}

func digest(first, second string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(first+"\n"+second)))
}
