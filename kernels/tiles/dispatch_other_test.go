//go:build !amd64 || noasm

package tiles

import "github.com/moeval/moeval/kernels"

var eachShortTile = kernels.Each
