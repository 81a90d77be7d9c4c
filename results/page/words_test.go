package page

import (
	"os"
	"testing"
)

func TestPublicNames(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("private/model", 0o777); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"org/name:Q4_K_M": "org/name:Q4_K_M", "org/name@v1": "org/name@v1", "quant:Q4_0,experts": "quant:Q4_0,experts",
		"private/model": "model", "private/gone.gguf": "gone.gguf", "/home/a b/model/": "model", "../x/m": "m",
		`C:\Users\a\m.gguf`:       "m.gguf",
		"hf://org/name@v1/m.gguf": "hf://org/name@v1/m.gguf",
		"http://10.0.0.1:80/v1":   "a server", "https://host/v1#org/name": "org/name on a server",
		"http://host/v1#/srv/m.gguf": "m.gguf on a server", "private/base.kld": "base.kld",
	} {
		if got := publicName(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestNumbersInWords(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{ThreeDigits(0.019123), "0.0191"}, {ThreeDigits(1.234e-7), "1.23e-7"}, {FiveDigits(4.2e9), "4.20e9"},
		{Signed(-0.5), "-0.500"}, {Percent(99.9999), "99.99"}, {Percent(100), "100.00"},
		{Cosine(0.9999962), "0.9999962"},
		{Thousands(1234567), "1,234,567"}, {Size(999_900_000), "1.000 GB"}, {Size(774_970_000_000), "775 GB"},
		{Duration(725.17), "12 min 5 s"}, {Escape("a'\\\x1b\u200b"), `a'\\x1b\u200b`},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
