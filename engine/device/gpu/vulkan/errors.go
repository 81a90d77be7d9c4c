//go:build gpu

package vulkan

import (
	"errors"
	"fmt"
	"runtime"
)

// The errors that callers may want to tell apart.
var (
	ErrUnavailable = errors.New("no GPU can be reached through Vulkan")
	ErrLost        = errors.New("the GPU was lost")
	ErrNoMemory    = errors.New("the GPU's driver is out of memory")
)

var (
	errTimeout    = errors.New("the GPU is not done yet")
	errIncomplete = errors.New("a list has grown")
)

// Remedy says how to make a GPU appear on this system.
func Remedy() string {
	switch runtime.GOOS {
	case "darwin":
		return "install MoltenVK, as with `brew install molten-vk vulkan-loader`"
	case "windows":
		return "install the latest driver from the GPU's maker"
	}
	return "install libvulkan1 and the GPU's Vulkan driver (NVIDIA's own, or mesa-vulkan-drivers). A container also " +
		"needs NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics, libegl1 and libxext6, or for other makers " +
		"--device /dev/dri. A MIG slice has no Vulkan"
}

// The values of VkResult that are told apart.
const (
	success, timeout, incomplete                        = 0, 2, 5
	noHostMemory, noDeviceMemory, failedToStart, lost   = -1, -2, -3, -4
	failedToMap, incompatibleDriver, tooManyAllocations = -5, -9, -10
)

// resultError explains a function's VkResult.
func resultError(function string, result int32) error {
	switch result {
	case success:
		return nil
	case timeout:
		return errTimeout
	case incomplete:
		return errIncomplete
	case noHostMemory, failedToMap:
		return fmt.Errorf("%w on the host (%s): lower --memory, or close other programs", ErrNoMemory, function)
	case noDeviceMemory, tooManyAllocations:
		return fmt.Errorf("%w (%s): lower --gpu-memory, or close other programs on the GPU", ErrNoMemory, function)
	case lost:
		return fmt.Errorf("%w (%s), as when its driver resets it: the same command resumes from any saved progress; "+
			"if it happens again, start a new run with a newer driver, or without --gpu", ErrLost, function)
	case failedToStart, incompatibleDriver:
		return fmt.Errorf("%w: no driver starts (%s); %s", ErrUnavailable, function, Remedy())
	}
	return fmt.Errorf("the GPU's driver failed %s with VkResult %d: update it, or leave out --gpu", function, result)
}
