//go:build gpu

// Package vulkan is a small compute API over Vulkan 1.2, which it calls without cgo. It knows nothing of models.
//
// An Instance lists the devices, and opens one. A Device makes buffers and pipelines, and a Queue records work on them.
// Only 64-bit systems are supported.
package vulkan

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// handle is any Vulkan object.
type handle uintptr

// library finds Vulkan's functions by their names, and calls them.
type library struct {
	getProcAddr uintptr
	instance    handle   // 0 until there is one
	addresses   sync.Map // by name
}

func loadLibrary(names []string) (*library, error) {
	var first error
	for _, name := range names {
		address, err := findSymbol(name, "vkGetInstanceProcAddr")
		if err == nil {
			return &library{getProcAddr: address}, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, fmt.Errorf("%w: its loader is missing (%w); %s", ErrUnavailable, first, Remedy())
}

// invoke calls a C function. An argument is an integer, nil, a pointer, or a slice for its first element.
//
// Pinning moves whatever an argument points to onto the heap, together with all that it points to in turn, and keeps
// it alive. Go does not move its heap. So the structs for C hold real pointers, and never addresses as integers.
func invoke(function uintptr, arguments ...any) uintptr {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	words := make([]uintptr, len(arguments))
	for index, argument := range arguments {
		switch value := reflect.ValueOf(argument); {
		case argument == nil:
		case value.CanInt():
			words[index] = uintptr(value.Int())
		case value.CanUint():
			words[index] = uintptr(value.Uint())
		default:
			pinner.Pin(value.UnsafePointer())
			words[index] = value.Pointer()
		}
	}
	returned, _, _ := purego.SyscallN(function, words...)
	return returned
}

// address returns 0 for a function that the driver lacks.
func (l *library) address(name string) uintptr {
	if known, ok := l.addresses.Load(name); ok {
		return known.(uintptr)
	}
	address := invoke(l.getProcAddr, l.instance, cString(name))
	l.addresses.Store(name, address)
	return address
}

// do calls a function that returns nothing. Every such function that is used belongs to Vulkan 1.2.
func (l *library) do(name string, arguments ...any) { invoke(l.address(name), arguments...) }

// try calls a function that returns a VkResult.
func (l *library) try(name string, arguments ...any) error {
	address := l.address(name)
	if address == 0 {
		return fmt.Errorf("the Vulkan driver lacks %s: update it", name)
	}
	return resultError(name, int32(invoke(address, arguments...)))
}

// list calls a function whose last arguments are a count and an array: once to count, and once to fill copies of blank.
func list[T any](l *library, blank T, name string, arguments ...any) ([]T, error) {
	var count uint32
	if err := l.try(name, append(arguments, &count, nil)...); err != nil || count == 0 {
		return nil, err
	}
	items := make([]T, count)
	for index := range items {
		items[index] = blank
	}
	if err := l.try(name, append(arguments, &count, items)...); err != nil && !errors.Is(err, errIncomplete) {
		return nil, err
	}
	return items[:count], nil
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }

func cStrings(texts []string) **byte {
	var pointers []*byte
	for _, text := range texts {
		pointers = append(pointers, cString(text))
	}
	return unsafe.SliceData(pointers)
}

func goString(start *byte) string {
	length := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(start), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(start, length))
}
