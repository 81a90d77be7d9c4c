version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, nilerr, revive, unconvert, unparam]
  settings:
    errcheck:
      # Writes to a terminal or a buffer have no useful recovery.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
formatters:
  enable: [gofmt]
