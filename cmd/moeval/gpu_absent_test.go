//go:build !gpu

package main

import (
	"runtime"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
)

func TestABuildWithoutAGPUNamesTheArchive(t *testing.T) {
	short := isolate(t)
	evalstest.Contains(t, moeval(t, statusError, short("--gpu")...).stderr, runtime.GOOS+"-"+runtime.GOARCH, "-tags gpu")
	nothingWritten(t)
}
