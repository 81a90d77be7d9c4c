// Command dist builds a release's archives, and a list of their checksums. It runs at the repository's root.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

type file struct {
	name    string
	content []byte
	mode    fs.FileMode
}

// Every file has this time, so that the same source gives the same archives.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

const allTargets = "linux/amd64 linux/amd64/gpu linux/arm64 linux/arm64/gpu darwin/amd64 darwin/arm64 windows/amd64"

func main() {
	version := flag.String("version", "", "the release's, such as v0.2.0")
	out := flag.String("out", "dist", "the folder for the archives")
	targets := flag.String("targets", allTargets, "systems and processors; linux/PROCESSOR/gpu is the build with --gpu")
	flag.Parse()
	if *version == "" {
		log.Fatal("give -version")
	}
	if err := os.MkdirAll(*out, 0o777); err != nil {
		log.Fatal(err)
	}
	var sums []byte
	for target := range strings.FieldsSeq(*targets) {
		name, archive, err := release(*version, target)
		if err == nil {
			err = os.WriteFile(filepath.Join(*out, name), archive, 0o666)
		}
		if err != nil {
			log.Fatalf("%s: %v", target, err)
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(*out, name))
	}
	if err := os.WriteFile(filepath.Join(*out, "SHA256SUMS"), sums, 0o666); err != nil {
		log.Fatal(err)
	}
}

func release(version, target string) (name string, archive []byte, err error) {
	system, processor, _ := strings.Cut(target, "/")
	processor, withGPU := strings.CutSuffix(processor, "/gpu")
	// That tag links a program dynamically, as those of the other systems are in any case.
	tags := "-tags="
	if withGPU || system != "linux" {
		tags = "-tags=gpu"
	}
	run := func(verb string, arguments ...string) ([]byte, error) {
		command := exec.Command("go", append([]string{verb, tags}, arguments...)...)
		command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+processor)
		command.Stderr = os.Stderr
		return command.Output()
	}
	dir, err := os.MkdirTemp("", "moeval-dist")
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program, pack, ending := file{name: "moeval", mode: 0o755}, packTar, ".tar.gz"
	if system == "windows" {
		program.name, pack, ending = "moeval.exe", packZip, ".zip"
	}
	built, linking := filepath.Join(dir, program.name), "-s -w -X main.version="+version
	if _, err := run("build", "-trimpath", "-ldflags", linking, "-o", built, "./cmd/moeval"); err != nil {
		return "", nil, err
	}
	program.content, err = os.ReadFile(built)
	packages, listErr := run("list", "-deps", "-f",
		"{{with .Module}}{{if not .Main}}{{.Path}}\t{{.Dir}}\t{{$.Dir}}{{end}}{{else}}go\t{{.Root}}\t{{.Root}}{{end}}",
		"./cmd/moeval")
	licences, licencesErr := licencesOf(string(packages))
	manual, manualErr := ownFiles("README.md", "LICENSE", "NOTICE", "docs")
	if err := cmp.Or(err, listErr, licencesErr, manualErr); err != nil {
		return "", nil, err
	}
	var packed bytes.Buffer
	stem := fmt.Sprintf("moeval-%s-%s", version, strings.ReplaceAll(target, "/", "-"))
	err = pack(&packed, stem+"/", slices.Concat([]file{program}, manual, licences))
	return stem + ending, packed.Bytes(), err
}

func ownFiles(roots ...string) (files []file, err error) {
	for _, root := range roots {
		err = cmp.Or(err, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			own := file{name: filepath.ToSlash(path), mode: 0o644}
			if strings.HasSuffix(path, ".sh") {
				own.mode = 0o755
			}
			own.content, err = os.ReadFile(path)
			files = append(files, own)
			return err
		}))
	}
	return files, err
}

var legal = regexp.MustCompile(`(?i)^(licen|copying|notice)`)

// licencesOf gathers those of all that is linked in, from lines of a module, its folder and a package's folder.
func licencesOf(packages string) (files []file, err error) {
	listed := map[string]bool{}
	for line := range strings.Lines(packages) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		for _, folder := range fields[1:] {
			entries, _ := os.ReadDir(folder)
			for _, entry := range entries {
				path := filepath.Join(folder, entry.Name())
				name := "licences/" + fields[0] + filepath.ToSlash(strings.TrimPrefix(path, fields[1]))
				if !legal.MatchString(entry.Name()) || entry.IsDir() || listed[name] {
					continue
				}
				content, err := os.ReadFile(path)
				if err != nil {
					return nil, err
				}
				listed[name] = true
				files = append(files, file{name, content, 0o644})
			}
		}
	}
	return files, nil
}

func packTar(target io.Writer, prefix string, files []file) error {
	compressed := gzip.NewWriter(target)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		header := tar.Header{Name: prefix + f.name, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: epoch}
		if err := archive.WriteHeader(&header); err != nil {
			return err
		} else if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), compressed.Close())
}

func packZip(target io.Writer, prefix string, files []file) error {
	archive := zip.NewWriter(target)
	for _, f := range files {
		header := zip.FileHeader{Name: prefix + f.name, Method: zip.Deflate, Modified: epoch}
		member, err := archive.CreateHeader(&header)
		if err != nil {
			return err
		} else if _, err := member.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
