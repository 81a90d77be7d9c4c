version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, lll, nilerr, revive, unconvert, unparam]
  settings:
    errcheck:
      # Writes to a terminal or a buffer have no useful recovery.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    lll:
      line-length: 120
      tab-width: 4
formatters:
  enable: [gofmt]
