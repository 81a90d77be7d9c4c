package server

import "testing"

// No request is made.
func TestOpenAIsKeyGoesOnlyWhereItIsMeant(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "secret")
	t.Setenv("OPENAI_BASE_URL", "https://proxy.example/openai/v1")
	for name, want := range map[string]string{
		"https://api.openai.com/v1#model":   "secret",
		"https://proxy.example/v1":          "secret",
		"http://localhost:8000/v1":          "secret",
		"http://[::1]:8000/v1":              "secret",
		"http://api.openai.com/v1":          "",
		"https://api.openai.com.example/v1": "",
		"https://proxy.example:8443/v1":     "",
		"http://gpu.example:8000/v1":        "",
	} {
		address, err := Parse(name)
		if err != nil {
			t.Fatal(err)
		}
		sender := newTransport(1, 0, 0)
		sender.findKey(address)
		if sender.key != want {
			t.Errorf("%s gets the key %q", name, sender.key)
		}
	}
}
