//go:build gpu

package vulkan

import "golang.org/x/sys/windows"

func loaderNames() []string { return []string{"vulkan-1.dll"} }

// findSymbol loads a library for good, and returns the address of one of its functions. The working directory is
// not searched.
func findSymbol(library, name string) (uintptr, error) {
	loaded, err := windows.LoadLibraryEx(library, 0, windows.LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
	if err != nil {
		return 0, err
	}
	return windows.GetProcAddress(loaded, name)
}
