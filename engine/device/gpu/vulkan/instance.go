//go:build gpu

package vulkan

import (
	"fmt"
	"slices"
	"sync"

	"github.com/ebitengine/purego"
)

// Instance is a connection to the system's drivers.
type Instance struct {
	*library
	messenger handle // 0 if the loader has none
}

// Load connects to the drivers. Without a loader or a driver, the error is an ErrUnavailable.
func Load() (*Instance, error) { return load(loaderNames()) }

func load(names []string) (*Instance, error) {
	l, err := loadLibrary(names)
	if err != nil {
		return nil, err
	}
	if l.address("vkEnumerateInstanceVersion") == 0 {
		return nil, fmt.Errorf("%w: its loader is of version 1.0; %s", ErrUnavailable, Remedy())
	}
	offered, err := extensionNames(l, "vkEnumerateInstanceExtensionProperties", nil)
	if err != nil {
		return nil, err
	}
	const debugUtils, portability = "VK_EXT_debug_utils", "VK_KHR_portability_enumeration"
	extensions := among(offered, debugUtils, portability)
	application := applicationInfo{header: header{kind: typeApplicationInfo}, name: cString("moeval")}
	application.apiVersion = version13
	info := instanceCreateInfo{
		header: header{kind: typeInstanceCreateInfo}, application: &application,
		extensionCount: uint32(len(extensions)), extensions: cStrings(extensions),
	}
	if slices.Contains(extensions, portability) {
		const enumeratePortability = 1 // without which MoltenVK's devices are hidden
		info.flags = enumeratePortability
	}
	i := &Instance{library: &library{getProcAddr: l.getProcAddr}}
	var created handle
	if err := l.try("vkCreateInstance", &info, nil, &created); err != nil {
		return nil, err
	}
	i.instance = created
	if slices.Contains(extensions, debugUtils) {
		if err := i.collectFindings(); err != nil {
			i.Close()
			return nil, err
		}
	}
	return i, nil
}

// Close comes after that of its devices.
func (i *Instance) Close() {
	if i.messenger != 0 {
		i.do("vkDestroyDebugUtilsMessengerEXT", i.instance, i.messenger, nil)
	}
	i.do("vkDestroyInstance", i.instance, nil)
}

func extensionNames(l *library, function string, arguments ...any) (names []string, err error) {
	extensions, err := list(l, extensionProperties{}, function, arguments...)
	for _, extension := range extensions {
		names = append(names, goString(&extension.name[0]))
	}
	return names, err
}

// among returns those of the wanted names that are offered.
func among(offered []string, wanted ...string) []string {
	return slices.DeleteFunc(wanted, func(name string) bool { return !slices.Contains(offered, name) })
}

// findings are the process's, since a callback can never be freed.
var findings struct {
	sync.Mutex
	messages []string
}

var findingCallback = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func(_, _ uintptr, data *messengerCallbackData, _ uintptr) uintptr {
		const mostKept = 20
		findings.Lock()
		defer findings.Unlock()
		if len(findings.messages) < mostKept {
			findings.messages = append(findings.messages, goString(data.message))
		}
		return 0
	})
})

func (i *Instance) collectFindings() error {
	const warnings, errors, validation = 0x100, 0x1000, 0x2
	info := messengerCreateInfo{
		header: header{kind: typeMessengerCreateInfo}, severities: warnings | errors, types: validation,
		callback: findingCallback(),
	}
	return i.try("vkCreateDebugUtilsMessengerEXT", i.instance, &info, nil, &i.messenger)
}

// TakeFindings returns the first things that the validation layer has reported since the last call. The layer is
// turned on from outside, by VK_INSTANCE_LAYERS.
func TakeFindings() (messages []string) {
	findings.Lock()
	defer findings.Unlock()
	messages, findings.messages = findings.messages, nil
	return messages
}
