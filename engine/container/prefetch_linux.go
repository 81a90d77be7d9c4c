package container

import "golang.org/x/sys/unix"

// Linux silently shortens each piece of advice to the device's read-ahead window, which is 128 KiB by
// default. Steps end on multiples of it, so that none touches more pages than the window holds.
const adviceStep = 128 << 10

func adviseRead(descriptor uintptr, offset, end int64) {
	for offset < end {
		next := min(offset-offset%adviceStep+adviceStep, end)
		if unix.Fadvise(int(descriptor), offset, next-offset, unix.FADV_WILLNEED) != nil {
			return
		}
		offset = next
	}
}
