//go:build amd64 && !noasm

package tiles

import "github.com/moeval/moeval/kernels"

// eachShortTile runs a test under each tier, as on either maker's cores.
func eachShortTile(test func(kernels.Tier)) {
	for range 2 {
		addsBesideMultiplying = !addsBesideMultiplying
		kernels.Each(test)
	}
}
