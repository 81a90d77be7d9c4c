package livecodebench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
)

// python is an interpreter as it describes itself, which sees through the shims of pyenv and the like.
type python struct {
	Executable string
	Version    []int
	Packages   []string // the folders of installed packages
	Files      []string // what else it reads
	NumPy      bool
}

// describeScript leaves out the folders that .pth files add: an editable install could expose a whole project.
const describeScript = `
import importlib.util, json, os, site, sys, sysconfig
import decimal, hashlib, statistics
packages = site.getsitepackages() + ([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])
folder = os.path.dirname(sys.executable)
files = [sysconfig.get_path("stdlib"), os.path.join(folder, "pyvenv.cfg"), os.path.join(folder, "..", "pyvenv.cfg")]
files += [os.path.join(prefix, name) for prefix in (sys.prefix, sys.base_prefix) for name in ("lib", "lib64")]
if os.path.exists("/proc/self/maps"):
    files += [line[line.index("/"):].strip() for line in open("/proc/self/maps") if ".so" in line and "/" in line]
print()
print(json.dumps({"executable": sys.executable, "version": sys.version_info[:3], "packages": packages,
                  "files": sorted(set(files)), "numpy": importlib.util.find_spec("numpy") is not None}))
`

var errNoPython = errors.New("running solutions needs Python")

var (
	// officialVersion is the official checker's. On an older one, a right solution can fail.
	officialVersion = []int{3, 11}
	// oldestVersion runs the harness. It is taken only where the user names it.
	oldestVersion = []int{3, 8}
)

// findPython asks the named interpreter, or else the first on PATH that answers.
func findPython(ctx context.Context, name string) (*python, error) {
	names, least := []string{"python3", "python"}, officialVersion
	if name != "" {
		names, least = []string{name}, oldestVersion
	}
	var first error
	for _, name := range names {
		found, err := describe(ctx, name, least)
		if err == nil || ctx.Err() != nil {
			return found, ctx.Err()
		}
		if first == nil {
			first = fmt.Errorf("%w %d.%d or later (%s: %w)\nInstall it, or name one with --python",
				errNoPython, least[0], least[1], name, err)
		}
	}
	return nil, first
}

func describe(ctx context.Context, name string, least []int) (*python, error) {
	// The first line keeps modules in the working folder from being imported.
	const script = "import sys; sys.path = [p for p in sys.path if p]" + describeScript
	output, err := exec.CommandContext(ctx, name, "-E", "-c", script).Output()
	if notFound, is := errors.AsType[*exec.Error](err); is {
		return nil, notFound.Err
	} else if err != nil {
		return nil, err
	}
	output = bytes.TrimSpace(output)
	var p python
	if json.Unmarshal(output[bytes.LastIndexByte(output, '\n')+1:], &p) != nil || len(p.Version) != 3 {
		return nil, errors.New("it does not answer as Python does")
	}
	if slices.Compare(p.Version, least) < 0 {
		return nil, fmt.Errorf("it is version %s", p.version())
	}
	return &p, nil
}

func (p *python) version() string {
	return fmt.Sprintf("%d.%d.%d", p.Version[0], p.Version[1], p.Version[2])
}

// environment makes runs repeatable and single-threaded. It inherits only what an interpreter may need to start.
func environment() []string {
	variables := []string{
		"PYTHONHASHSEED=0", "PYTHONUTF8=1", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "MKL_NUM_THREADS=1",
	}
	for _, name := range []string{"LD_LIBRARY_PATH", "SYSTEMROOT"} {
		if value := os.Getenv(name); value != "" {
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}
