package machine

import (
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	unified = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	legacy  = "33 25 0:29 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n" +
		"34 25 0:30 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n" +
		"35 25 0:31 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n" +
		"36 25 0:32 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
)

func TestCgroupLimits(t *testing.T) {
	const hostCores, hostMemory = 16, 64 << 30
	for _, test := range []struct {
		name, memberships, mounts string
		files                     map[string]string // under sys/fs/cgroup
		cores                     int
		memory                    int64
	}{
		{"no cgroups", "", "", nil, hostCores, hostMemory},
		{"version 2 without limits", "0::/a\n", unified,
			map[string]string{"a/cpu.max": "max 100000\n", "a/memory.max": "max\n"}, hostCores, hostMemory},
		{"version 2 in a container", "0::/\n", unified,
			map[string]string{"cpu.max": "250000 100000\n", "memory.max": "1073741824\n"}, 3, 1 << 30},
		{"the tightest ancestor binds, and a sibling does not", "0::/slurm/job_7/step_0\n", unified, map[string]string{
			"slurm/cpu.max": "200000 50000", "slurm/job_7/step_0/cpu.max": "800000 100000",
			"slurm/memory.max": "9000", "slurm/job_7/memory.max": "5000", "slurm/job_7/step_0/memory.max": "max",
			"slurm/job_8/memory.max": "10", "slurm/job_8/cpu.max": "1 1",
		}, 4, 5000},
		{"memory.high", "0::/a\n", unified, map[string]string{"a/memory.high": "700", "a/memory.max": "900"},
			hostCores, 700},
		{"a sliver of a core", "0::/\n", unified, map[string]string{"cpu.max": "1000 100000"}, 1, hostMemory},
		{"limits above the host", "0::/\n", unified,
			map[string]string{"cpu.max": "6400000 100000", "memory.max": "999999999999"}, hostCores, hostMemory},
		{"version 1", "5:cpuset:/other\n4:cpu,cpuacct:/job/task\n3:memory:/user/job\n0::/\n", legacy, map[string]string{
			"cpu,cpuacct/job/cpu.cfs_quota_us": "600000\n", "cpu,cpuacct/job/cpu.cfs_period_us": "100000\n",
			"cpu,cpuacct/job/task/cpu.cfs_quota_us": "-1\n", "cpu,cpuacct/job/task/cpu.cfs_period_us": "100000\n",
			"cpu,cpuacct/other/cpu.cfs_quota_us": "1", "cpu,cpuacct/other/cpu.cfs_period_us": "1",
			"memory/user/job/memory.limit_in_bytes": "9223372036854771712\n",
			"memory/user/memory.limit_in_bytes":     "8192\n",
			"memory/job/memory.limit_in_bytes":      "1",
		}, 6, 8192},
		{"version 1 in a container, mounted below the root", "3:memory:/docker/abc\n",
			"35 25 0:31 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n",
			map[string]string{"memory/memory.limit_in_bytes": "4096", "memory/docker/memory.limit_in_bytes": "1"},
			hostCores, 4096},
		{"a mount of another group", "0::/abcd\n", "30 24 0:26 /abc /sys/fs/cgroup rw - cgroup2 none rw\n",
			map[string]string{"memory.max": "4096"}, hostCores, hostMemory},
		{"outside the namespace", "0::/../b\n", unified, map[string]string{"memory.max": "4096"}, hostCores,
			hostMemory},
		{"spaces and colons", "0::/a:b\n", `30 24 0:26 / /sys/fs/cgroup/x\040y rw - cgroup2 none rw`,
			map[string]string{"x y/a:b/memory.max": "4096"}, hostCores, 4096},
		{"nonsense", "what\n0::/\n", "short - line\n" + unified,
			map[string]string{"cpu.max": "100 0", "memory.max": "lots"}, hostCores, hostMemory},
	} {
		t.Run(test.name, func(t *testing.T) {
			root := fstest.MapFS{
				"proc/self/cgroup":    {Data: []byte(test.memberships)},
				"proc/self/mountinfo": {Data: []byte(test.mounts)},
			}
			for name, text := range test.files {
				root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(text)}
			}
			groups := findCgroups(root)
			if cores, memory := capCores(hostCores, groups), capMemory(hostMemory, groups); cores != test.cores ||
				memory != test.memory {
				t.Errorf("%d cores and %d bytes, want %d and %d", cores, memory, test.cores, test.memory)
			}
		})
	}
}

func TestThisMachine(t *testing.T) {
	t.Logf("%s, %d cores, %s", Processor(), Cores(), FormatBytes(Memory()))
	if cores := Cores(); cores < 1 || cores > runtime.NumCPU() {
		t.Errorf("%d cores of %d", cores, runtime.NumCPU())
	}
	if memory := Memory(); memory < 16<<20 || memory > 1<<50 {
		t.Errorf("%d bytes of memory", memory)
	}
}

func TestProcessorNames(t *testing.T) {
	x86 := func(name string) string {
		return "processor\t: 0\ncpu family\t: 26\nmodel\t\t: 2\nmodel name\t: " + name +
			"\n\nprocessor\t: 1\nmodel\t\t: 3\n"
	}
	for text, want := range map[string]string{
		x86("AMD EPYC"): "AMD EPYC (family 26, model 2)",
		x86("Intel(R) Xeon(R) CPU @ 2.20GHz"): "Intel(R) Xeon(R) CPU @ 2.20GHz (family 26, " +
			"model 2)",
		x86("AMD EPYC 9654   96-Core Processor  "):                     "AMD EPYC 9654 96-Core Processor",
		"processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd40\n": "Arm (implementer 0x41, part 0xd40)",
		"": "",
	} {
		if got := parseCPUInfo(text); got != want {
			t.Errorf("%q, want %q", got, want)
		}
	}
}

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]int64{
		"8G": 8 << 30, "512MiB": 512 << 20, "1.5g": 3 << 29, "2 GB": 2 << 30, "4Gi": 4 << 30, ".5k": 512,
		"1.T":  1 << 40,
		"4096": 4096, "010": 10, "7b": 7, "0": 0, "0.1K": 102, "9223372036854775807": math.MaxInt64,
	} {
		if got, err := ParseBytes(text); got != want || err != nil {
			t.Errorf("ParseBytes(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "G", "-1G", "1,5G", "8X", "8GG", "8iB", "1e3", "NaN", "0x10", "8E",
		"9223372036854775808"} {
		if got, err := ParseBytes(text); err == nil || !strings.Contains(err.Error(), `"`+text+`"`) {
			t.Errorf("ParseBytes(%q) = %d, %v; want an error that quotes it", text, got, err)
		}
	}
}

func TestFormatBytes(t *testing.T) {
	for bytes, want := range map[int64]string{
		0: "0 B", 1023: "1023 B", 1024: "1 KiB", 1536: "1.5 KiB", 1<<20 - 1: "1 MiB", 269 << 20: "269 MiB",
		8 << 30:  "8 GiB",
		25 << 39: "12.5 TiB", -2048: "-2 KiB", math.MaxInt64: "8 EiB",
	} {
		if got := FormatBytes(bytes); got != want {
			t.Errorf("FormatBytes(%d) = %q, want %q", bytes, got, want)
		}
	}
}
