package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/mixing"
)

// quantise times llama-quantize on whole files of some file types, and then moeval's writer on the same tensors' types.
func (j job) quantise() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	threads := strconv.Itoa(j.threads)
	fmt.Printf("%-10s %22s %22s %14s\n", "", "llama-quantize: s, CPU", "moeval: s, CPU", "times as fast")
	for fileType := range strings.SplitSeq(j.fileTypes, ",") {
		path := filepath.Join(cmp.Or(j.keep, j.scratch), fileType+".gguf")
		theirs, err := timed([]string{j.ref}, nil, j.peer, "--imatrix", j.imatrix, j.ref, path, fileType, threads)
		if err != nil {
			return err
		}
		ours, err := timed([]string{j.ref}, nil, self,
			"-mode", "write", "-ref", j.ref, "-coder", path, "-imatrix", j.imatrix, "-threads", threads)
		if err != nil {
			return err
		}
		fmt.Printf("%-10s %14.1f %7.1f %14.1f %7.1f %7.2f %6.2f\n", fileType, theirs.seconds, theirs.cpuSeconds,
			ours.seconds, ours.cpuSeconds, theirs.seconds/ours.seconds, theirs.cpuSeconds/ours.cpuSeconds)
	}
	return nil
}

// write rounds the ref to the coder's types, as 'moeval mix --write' would.
func (j job) write(ctx context.Context) (err error) {
	group, err := engine.Open(ctx, j.ref, nil, llm.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, group.Close()) }()
	ref, err := mixing.New(group)
	if err != nil {
		return err
	}
	importance, err := imatrix.Read(j.imatrix)
	if err != nil {
		return err
	}
	if _, err := ref.UseImatrix(importance); err != nil {
		return err
	}
	if _, err := ref.AddDonor(ctx, j.coder); err != nil {
		return err
	}
	file := mixing.File{Name: "mix.gguf", Mix: mixing.Mix{}}
	for _, tensor := range ref.Tensors {
		theirs, offered := ref.Donors[0].Offers(tensor)
		if !offered || !theirs.Format.CanEncode() {
			return fmt.Errorf("%s has a type for %s that moeval does not write", j.coder, tensor.Name)
		}
		file.Mix[tensor] = mixing.Choice{Format: theirs.Format}
	}
	_, err = ref.Write(ctx, j.scratch, file, j.threads, nil)
	return err
}
