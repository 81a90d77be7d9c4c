package machine

import (
	"testing"
	"testing/fstest"

	"github.com/moeval/moeval/internal/testenv"
)

func FuzzSystemFiles(f *testing.F) {
	f.Add("30 1 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n", "0::/job\n", "150000 100000\n",
		"model name\t: Chip\ncpu family\t: 26\nmodel\t: 2\n")
	f.Add("31 1 0:27 /job /sys/fs/cgroup rw - cgroup cgroup rw,cpu,memory\n", "3:cpu,memory:/job\n", "max\n",
		"CPU part\t: 0xd0c\n")
	f.Fuzz(func(t *testing.T, mounts, groups, limit, processor string) {
		testenv.Bound(t)
		parseCPUInfo(processor)
		root := fstest.MapFS{"proc/self/mountinfo": {Data: []byte(mounts)}, "proc/self/cgroup": {Data: []byte(groups)}}
		for _, name := range []string{"cpu.max", "memory.max", "cpu.cfs_quota_us", "cpu.cfs_period_us",
			"memory.limit_in_bytes"} {
			root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(limit)}
		}
		for _, group := range findCgroups(root) {
			if quota, limited := group.coreQuota(); limited && !(quota > 0) || group.memoryLimit() < 0 {
				t.Errorf("the limits are %v cores and %d bytes", quota, group.memoryLimit())
			}
		}
	})
}
