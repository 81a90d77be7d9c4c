package server

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"
)

// Is reports whether a model's name is a server's address.
func Is(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://")
}

// Address is where a model is served.
type Address struct {
	base  string // of the OpenAI routes: http://host:port/v1
	root  string // of the server's own routes: http://host:port
	model string // "" leaves it to the server's list
}

// Parse reads http://host:port/v1#model. Its errors never repeat the name, which may hold a secret.
func Parse(name string) (Address, error) {
	location, model, _ := strings.Cut(name, "#")
	parsed, err := url.Parse(location)
	switch {
	case strings.Contains(location, "@") || err == nil && parsed.Path == "" && strings.Contains(model, "@"):
		return Address{}, errors.New(
			"a server's URL must not hold credentials, since results name it: put the key in MOEVAL_API_KEY")
	case err != nil || parsed.Hostname() == "":
		return Address{}, errors.New(
			"a server's URL cannot be read: write it as http://host:port/v1, optionally with #model")
	case strings.Contains(location, "?"):
		return Address{}, errors.New(
			"a server's URL takes no query: name the model after #, and put a key in MOEVAL_API_KEY")
	case parsed.Port() == "" && onThisMachine(parsed):
		// The port was forgotten, and whatever listens on the default one should not get the key.
		return Address{}, errors.New(
			"the URL of a server on this machine needs its port, as in http://localhost:8000/v1")
	}
	path := strings.TrimRight(parsed.EscapedPath(), "/")
	for _, route := range []string{chatRoute, completionsRoute} {
		path = strings.TrimSuffix(path, route)
	}
	base := parsed.Scheme + "://" + parsed.Host + cmp.Or(path, "/v1")
	return Address{base: base, root: strings.TrimSuffix(base, "/v1"), model: model}, nil
}

func onThisMachine(location *url.URL) bool {
	return location.Hostname() == "localhost" || net.ParseIP(location.Hostname()).IsLoopback()
}
