//go:build !noasm

package kernels

const assembly = true
