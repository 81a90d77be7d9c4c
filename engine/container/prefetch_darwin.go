package container

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The length of one piece of advice is a 32-bit number.
const adviceStep = 1 << 30

func adviseRead(descriptor uintptr, offset, end int64) {
	// fcntl takes the address as an integer, which the runtime would not update if the value moved.
	advice := new(unix.Radvisory_t)
	var pinner runtime.Pinner
	pinner.Pin(advice)
	defer pinner.Unpin()
	for ; offset < end; offset += adviceStep {
		advice.Offset, advice.Count = offset, int32(min(end-offset, adviceStep))
		if _, err := unix.FcntlInt(descriptor, unix.F_RDADVISE, int(uintptr(unsafe.Pointer(advice)))); err != nil {
			return
		}
	}
}
