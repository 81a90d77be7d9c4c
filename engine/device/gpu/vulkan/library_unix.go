//go:build gpu && !windows

package vulkan

import (
	"runtime"

	"github.com/ebitengine/purego"
)

func loaderNames() []string {
	if runtime.GOOS != "darwin" {
		return []string{"libvulkan.so.1", "libvulkan.so"}
	}
	// The system does not search Homebrew's folders. MoltenVK also works without a loader.
	return []string{
		"libvulkan.1.dylib", "/opt/homebrew/lib/libvulkan.1.dylib", "/usr/local/lib/libvulkan.1.dylib",
		"libMoltenVK.dylib", "/opt/homebrew/lib/libMoltenVK.dylib", "/usr/local/lib/libMoltenVK.dylib",
	}
}

// findSymbol loads a library for good, and returns the address of one of its functions.
func findSymbol(library, name string) (uintptr, error) {
	runtime.LockOSThread() // each thread has its own dlerror
	defer runtime.UnlockOSThread()
	loaded, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return 0, err
	}
	return purego.Dlsym(loaded, name)
}
