//go:build gpu

package vulkan

import (
	"testing"
	"unsafe"
)

func TestMemoryTypesOfRealCards(t *testing.T) {
	const (
		local, plain, cached = deviceLocal, hostVisible | hostCoherent, hostVisible | hostCoherent | hostCached
		lazy, amdCoherent    = 0x10, 0xc0
		all                  = ^uint32(0)
	)
	heaps := func(mebibytes ...int) (list []Heap) {
		for _, size := range mebibytes {
			list = append(list, Heap{size << 20, size << 20})
		}
		return list
	}
	nvidia := func(barHeap uint32) []memoryType {
		return []memoryType{{0, 1}, {local, 0}, {local, 0}, {plain, 1}, {cached, 1}, {local | plain, barHeap}}
	}
	for name, card := range map[string]struct {
		types           []memoryType
		heaps           []Heap
		allowed         uint32
		buffer, staging int
	}{
		"NVIDIA":                 {nvidia(2), heaps(24576, 48000, 246), all, 1, 4},
		"NVIDIA, resizable BAR":  {nvidia(0), heaps(24576, 48000), all, 1, 4},
		"NVIDIA, some types out": {nvidia(0), heaps(24576, 48000), 0b101100, 2, 3},
		"AMD": {[]memoryType{
			{local | amdCoherent, 0}, {local | plain, 2}, {local, 0}, {plain, 1},
			{cached | amdCoherent, 1}, {cached, 1},
		}, heaps(16128, 32000, 256), all, 2, 5},
		"Intel Arc": {[]memoryType{{local, 0}, {cached, 1}, {local | plain, 0}}, heaps(16000, 24000), all, 0, 1},
		"Intel integrated": {
			[]memoryType{{local, 0}, {local | plain, 0}, {local | cached, 0}}, heaps(12000), all, 0, 2,
		},
		"Intel, whose cache is not coherent": {
			[]memoryType{{local | plain, 0}, {local | hostVisible | hostCached, 0}}, heaps(6000), all, 0, 0,
		},
		"Apple":   {[]memoryType{{local, 0}, {local | cached, 0}, {local | lazy, 0}}, heaps(16384), all, 0, 1},
		"nothing": {nvidia(0), heaps(24576, 48000), 0b1, -1, -1},
	} {
		buffer := chooseMemoryType(card.types, card.heaps, card.allowed, false)
		staging := chooseMemoryType(card.types, card.heaps, card.allowed, true)
		if buffer != card.buffer || staging != card.staging {
			t.Errorf("%s: got types %d and %d, want %d and %d", name, buffer, staging, card.buffer, card.staging)
		}
	}
}

// The figures are a C compiler's, for vulkan_core.h. The validation layer cannot check what a driver writes.
func TestStructsThatDriversFillAreAsInC(t *testing.T) {
	for name, figures := range map[string][2]uintptr{
		"properties":       {unsafe.Sizeof(properties2{}), 840},
		"limits":           {unsafe.Offsetof(properties2{}.limits), 312},
		"bindings":         {unsafe.Offsetof(limits{}.maxPerStageStorageBuffers), 76},
		"float controls":   {unsafe.Sizeof(floatControlsProperties{}), 88},
		"keeping NaNs":     {unsafe.Offsetof(floatControlsProperties{}.signedZeroInfNanPreserveFloat32), 28},
		"shared memory":    {unsafe.Offsetof(limits{}.maxComputeSharedMemorySize), 216},
		"offset alignment": {unsafe.Offsetof(limits{}.minStorageBufferOffsetAlignment), 328},
		"subgroup size":    {unsafe.Offsetof(vulkan11Properties{}.subgroupSize), 64},
		"allocation size":  {unsafe.Offsetof(vulkan11Properties{}.maxMemoryAllocationSize), 104},
		"driver":           {unsafe.Sizeof(driverProperties{}), 536},
		"memory":           {unsafe.Sizeof(memoryProperties2{}), 536},
		"features":         {unsafe.Sizeof(features2{}), 240},
		"features of 1.2":  {unsafe.Sizeof(vulkan12Features{}), 208},
	} {
		if figures[0] != figures[1] {
			t.Errorf("%s: got %d, want %d", name, figures[0], figures[1])
		}
	}
}
