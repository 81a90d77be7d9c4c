// Command schemas writes the published JSON Schemas into docs/schemas. Run it from the repository's root.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/moeval/moeval/results/schema"
)

func main() {
	log.SetFlags(0)
	for _, document := range schema.Documents {
		text, err := document.Published()
		if err == nil {
			err = os.WriteFile(filepath.Join("docs", "schemas", document.File()), text, 0o644)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
