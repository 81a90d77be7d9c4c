package layout_test

// Whatever prints or saves another program's words may hide the keys in them.
func init() {
	mayImport["secrets"] = []string{"bounded"}
	for _, part := range []string{"results", "engine", "evals", "cmd"} {
		mayImport[part] = append(mayImport[part], "secrets")
	}
}
