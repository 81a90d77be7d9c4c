//go:build gpu

package main

import (
	"context"

	"github.com/moeval/moeval/engine/device/gpu"
)

func openVulkan(ctx context.Context, index *int, memory int) (gpuBackend, error) {
	return gpu.Open(ctx, gpu.Options{Index: index, Memory: memory})
}
