package machine

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroup is the folder of one control group, of version 1 or 2. The versions' file names differ, so asking
// a group for a limit that it cannot have just finds no file.
type cgroup struct {
	root   fs.FS
	folder string
}

// findCgroups returns every group whose limits bind the process: its own in each hierarchy, and all
// above them that are visible. root is the file system's root.
func findCgroups(root fs.FS) []cgroup {
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup") // without these files there are no groups
	mounts, _ := fs.ReadFile(root, "proc/self/mountinfo")
	var groups []cgroup
	for line := range strings.Lines(string(memberships)) {
		// "4:cpu,cpuacct:/job", or "0::/job" for version 2
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) != 3 {
			continue
		}
		for line := range strings.Lines(string(mounts)) {
			if mount, ok := parseMount(line); ok && mount.serves(fields[1]) {
				for _, folder := range mount.folders(fields[2]) {
					groups = append(groups, cgroup{root, strings.TrimPrefix(folder, "/")})
				}
			}
		}
	}
	return groups
}

// mount is one line of mountinfo.
type mount struct {
	top     string // the group that appears at point; in a container, often not the hierarchy's root
	point   string
	kind    string
	options []string
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func parseMount(line string) (mount, bool) {
	before, after, _ := strings.Cut(strings.TrimSpace(line), " - ")
	place, system := strings.Split(before, " "), strings.Split(after, " ")
	if len(place) < 5 || len(system) < 3 {
		return mount{}, false
	}
	return mount{mountEscapes.Replace(place[3]), mountEscapes.Replace(place[4]), system[0],
		strings.Split(system[2], ",")}, true
}

// serves reports whether this mounts the hierarchy of the given controllers, which are empty for version 2.
func (m mount) serves(controllers string) bool {
	if controllers == "" {
		return m.kind == "cgroup2"
	}
	first, _, _ := strings.Cut(controllers, ",")
	return m.kind == "cgroup" && slices.Contains(m.options, first)
}

// folders returns the folders of a group and its ancestors, or none if the mount does not show the group.
func (m mount) folders(group string) []string {
	below, ok := strings.CutPrefix(group+"/", strings.TrimSuffix(m.top, "/")+"/")
	if !ok || slices.Contains(strings.Split(below, "/"), "..") {
		return nil
	}
	folders := []string{m.point}
	for name := range strings.FieldsFuncSeq(below, func(r rune) bool { return r == '/' }) {
		folders = append(folders, path.Join(folders[len(folders)-1], name))
	}
	return folders
}

// numbers returns the positive numbers at the start of a file. "max" and -1, which mean no limit, end them.
func (g cgroup) numbers(name string) []int64 {
	data, _ := fs.ReadFile(g.root, path.Join(g.folder, name)) // a missing file is no limit
	var numbers []int64
	for field := range strings.FieldsSeq(string(data)) {
		number, err := strconv.ParseInt(field, 10, 64)
		if err != nil || number <= 0 {
			break
		}
		numbers = append(numbers, number)
	}
	return numbers
}

// coreQuota returns the processor time that the group may use per unit of wall time.
func (g cgroup) coreQuota() (quota float64, limited bool) {
	times := g.numbers("cpu.max")
	if len(times) != 2 {
		times = append(g.numbers("cpu.cfs_quota_us"), g.numbers("cpu.cfs_period_us")...)
	}
	if len(times) != 2 {
		return 0, false
	}
	return float64(times[0]) / float64(times[1]), true
}

// memoryLimit counts memory.high too: a process above it is not killed, but is slowed to a crawl.
func (g cgroup) memoryLimit() int64 {
	return slices.Min(slices.Concat(
		[]int64{math.MaxInt64}, g.numbers("memory.max"), g.numbers("memory.high"), g.numbers("memory.limit_in_bytes"),
	))
}
