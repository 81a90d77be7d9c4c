package machine

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// memoryStatus is MEMORYSTATUSEX.
type memoryStatus struct {
	length        uint32
	_             uint32
	totalPhysical uint64
	_             [6]uint64
}

func physicalMemory() int64 {
	query := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	if query.Find() != nil {
		return 0
	}
	status := memoryStatus{length: uint32(unsafe.Sizeof(memoryStatus{}))}
	if succeeded, _, _ := query.Call(uintptr(unsafe.Pointer(&status))); succeeded == 0 {
		return 0
	}
	return int64(status.totalPhysical)
}

func processorName() string {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `HARDWARE\DESCRIPTION\System\CentralProcessor\0`,
		registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer func() { _ = key.Close() }()
	// Whatever cannot be read stays empty, and is left out.
	name, _, _ := key.GetStringValue("ProcessorNameString")
	identifier, _, _ := key.GetStringValue("Identifier") // "AMD64 Family 25 Model 1 Stepping 1"
	var architecture, family, model string
	_, _ = fmt.Sscanf(identifier, "%s Family %s Model %s", &architecture, &family, &model)
	return describeProcessor(name, family, model)
}
