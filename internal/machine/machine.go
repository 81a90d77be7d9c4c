// Package machine says what this process may use, and what it runs on.
package machine

import (
	"cmp"
	"math"
	"os"
	"runtime"
)

// assumedMemory stands in where the system will not say. It errs on the small side.
const assumedMemory = 4 << 30

// Cores returns the logical processors that the process may keep busy: those of its affinity mask, or its
// cgroups' quota rounded up if that is lower. It is at least 1.
func Cores() int {
	return capCores(runtime.NumCPU(), ownCgroups())
}

func capCores(cores int, groups []cgroup) int {
	for _, group := range groups {
		if quota, limited := group.coreQuota(); limited && quota < float64(cores) {
			cores = int(math.Ceil(quota))
		}
	}
	return cores
}

// Memory returns the bytes that the process may use: the physical memory, or its cgroups' limit if that is
// lower. It does not depend on what is free at the moment.
func Memory() int64 {
	return capMemory(cmp.Or(physicalMemory(), assumedMemory), ownCgroups())
}

func capMemory(memory int64, groups []cgroup) int64 {
	for _, group := range groups {
		memory = min(memory, group.memoryLimit())
	}
	return memory
}

func ownCgroups() []cgroup {
	if runtime.GOOS != "linux" {
		return nil
	}
	return findCgroups(os.DirFS("/"))
}

// Processor names the processor, for the record of a run. Where the name is too vague to tell its
// generation, the family and model follow: "AMD EPYC (family 26, model 2)".
func Processor() string {
	return cmp.Or(processorName(), runtime.GOARCH+" processor")
}
