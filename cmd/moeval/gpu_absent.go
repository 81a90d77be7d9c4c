//go:build !gpu

package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/moeval/moeval/results/page"
)

func openVulkan(context.Context, *int, int) (gpuBackend, error) {
	archive := "moeval-VERSION-" + runtime.GOOS + "-" + runtime.GOARCH + page.If(runtime.GOOS == "linux", "-gpu")
	return nil, fmt.Errorf("this moeval is built without --gpu: get the archive %s, or build it with "+
		"'go build -tags gpu ./cmd/moeval'. --gpu=false runs on the CPU", archive)
}
