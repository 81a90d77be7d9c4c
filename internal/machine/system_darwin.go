package machine

import "golang.org/x/sys/unix"

func physicalMemory() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize") // 0 on failure
	return int64(bytes)
}

func processorName() string {
	name, _ := unix.Sysctl("machdep.cpu.brand_string") // empty on failure
	return describeProcessor(name, "", "")
}
