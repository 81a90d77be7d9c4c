//go:build !gpu

package main

import (
	"runtime"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
)

func TestABuildWithoutAGPUNamesTheArchive(t *testing.T) {
	short := isolate(t)
	printed := moeval(t, statusError, short("--gpu")...)
	evalstest.Contains(t, printed.stderr, runtime.GOOS+"-"+runtime.GOARCH, "-tags gpu")
	nothingWritten(t)
}
