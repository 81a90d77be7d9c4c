// Package kernels says which instruction set moeval's arithmetic runs on.
//
// The kernels themselves take slices and return slices: matrix tiles, weight decoders and vector
// maths, each in assembly with a portable twin. Their layouts change as they are tuned, so they live
// under kernels. The assembly is written by the module in the folder generate.
package kernels

import "github.com/moeval/moeval/kernels/cpu"

// Tier names the instruction set in use: the best that the processor has, unless the environment
// variable MOEVAL_KERNELS caps it. The error is for a value of that variable that names no set.
func Tier() (string, error) { return cpu.Active().String(), cpu.Check() }
