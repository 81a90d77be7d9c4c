package container

import "os"

// LocalPaths returns the paths under which the operating system holds the files; none for an embedded model.
func (s *Set) LocalPaths() (paths []string) {
	for _, file := range s.Files {
		if handle, local := file.reader.(*os.File); local {
			paths = append(paths, handle.Name())
		}
	}
	return paths
}
