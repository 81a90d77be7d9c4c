package hub

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// version stands for the bytes of the weights among some files, by the Hub's own checksums. A commit that
// changes only other files, such as the model card, leaves it as it is, unless the Hub lists no checksums.
func (s *snapshot) version(files []string) string {
	var checksums []string
	for _, file := range files {
		if !strings.HasSuffix(file, ".safetensors") && !strings.Contains(strings.ToLower(file), ".gguf") {
			continue
		}
		blob, _ := os.Readlink(s.path(file)) // which is named by its checksum
		if known := s.files[file]; known.described() {
			checksums = append(checksums, known.checksum())
		} else if checksumPattern.MatchString(filepath.Base(blob)) {
			checksums = append(checksums, filepath.Base(blob))
		} else {
			checksums = append(checksums, s.name+"@"+s.commit+"/"+file)
		}
	}
	slices.Sort(checksums)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(checksums, "\n"))))
}
