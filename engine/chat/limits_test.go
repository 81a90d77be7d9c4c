package chat

import (
	"strings"
	"sync"
	"testing"

	"github.com/ardanlabs/jinja"

	"github.com/moeval/moeval/internal/testenv"
)

const (
	tooMuchWork = "MiB of work"
	tooLarge    = "builds a value"
	holdsItself = "holds itself"
	longText    = "{% set s = 'a\\n' * 500000 %}"
)

// runaways maps templates that would exhaust time, memory or the stack to their refusals.
var runaways = map[string]string{
	"{% set r = 'a' * 99999 %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}":           tooMuchWork,
	"{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(99) }}":  tooMuchWork,
	"{% set n = namespace(s='a') %}{% for i in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}": tooLarge,
	"{% set n = namespace(l=[]) %}{% for i in range(50) %}{% set n.l = [n.l, n.l] %}{% endfor %}": tooLarge,
	strings.Repeat("{% filter tojson %}", 60) + "a" + strings.Repeat("{% endfilter %}", 60):       tooLarge,
	"{{ 'a' * 100000 * 100000 * 100000 }}":                                                        tooLarge,
	"{{ 99999999999 * [1] }}":                                                                     tooLarge,
	"{{ 'a' | indent(99999999999, true) }}":                                                       tooMuchWork,
	"{{ [[1]] | tojson(indent='99999999999') }}":                                                  tooMuchWork,
	"{{ [1][0:99999999999:2] }}":                                                                  tooMuchWork,
	"{{ [1][:('a' * 99999999999) | length] }}":                                                    tooLarge,
	longText + "{% for i in range(9) %}{{ s }}{% endfor %}":                                       tooLarge,
	longText + "{{ s.replace('a', s) }}":                                                          tooLarge,
	longText + "{{ s | replace('', s) }}":                                                         tooLarge,
	longText + "{{ ('{0}' * 99999).format(s) }}":                                                  tooLarge,
	longText + "{{ range(99999) | join(s) }}":                                                     tooMuchWork,
	longText + "{{ s.strip('b' * 999999 ~ s) }}":                                                  tooMuchWork,
	longText + "{% set f = s.replace %}{{ f('a', s) }}":                                           "under another name",
	"{{ range(99999) | select('in', range(99999)) }}":                                             tooMuchWork,
	"{% set l = [] %}{{ l ~ l.append(l) }}":                                                       holdsItself,
	"{% set d = {} %}{{ d.update({'d': d}) }}":                                                    holdsItself,
	"{% set n = namespace() %}{% set n.n = n %}":                                                  holdsItself,
	"{% macro f(a=f()) %}{% endmacro %}{{ f() }}":                                                 "defaults must be",
	"{% macro m() %}{{ caller(caller) }}{% endmacro %}{% call(c) m() %}{{ c(c) }}{% endcall %}":   "calls itself",
	"{% set s = 'a' %}{% set x <= s * 99999999999 %}":                                             "name of a variable",
	"{% macro moeval_spend() %}{% endmacro %}":                                                    "reserved",
	"{{ " + strings.Repeat("not ", maxWords) + "1 }}":                                             "1000 words",
	strings.Repeat("{% if 1 %}", maxNesting+1):                                                    "nested too deeply",
	strings.Repeat("{##}", maxTags+1):                                                             "5000 tags",
	strings.Repeat("a", maxSourceBytes+1):                                                         "too long",
}

func TestRunawaysAreRefused(t *testing.T) {
	for source, want := range runaways {
		t.Run(want, func(t *testing.T) {
			testenv.Bound(t)
			template, err := goldenTemplate{Source: source}.compile(t, "bytes")
			if err == nil {
				_, err = template.Render(exchange, Options{})
			}
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.99q: got %v", source, err)
			}
		})
	}
}

// The answers are those of Python's Jinja.
func TestMeteringKeepsMeanings(t *testing.T) {
	for source, want := range map[string]string{
		"{{ 7 // 2 * 3 }} {{ 2 + 3 * -4 }} {{ 1.5 * 3 }} {{ 7 % 4 * 2 - 1 }}":                        "9 -10 4.5 5",
		"{{ 'ab' * 2 ~ 2 * 'c' ~ 'd' * -1 }} {{ ([1] * 2) | tojson }}":                               "ababcc [1, 1]",
		"{{ 'éab'[1:99999999999] }} {{ 'abcd'[::-1][1::2] }} {{ [1, 2][-1] }}":                       "ab ca 2",
		"{{ 1 not in [2] and not 2 is in([1]) }} {{ 'a' if 0 else 'b' }}":                            "True b",
		"{{ 'aaa'.replace('a', 'b', 2) }} {{ 'aa' | replace('a', 1) }}":                              "bba 11",
		"{{ '{}-{}'.format('{}', 2) }} {{ '{1}{0}{n}'.format(1, 2, n=3) }}":                          "{}-2 213",
		"{% set l = [1] %}{% set _ = l.append(3) %}{% set _ = l.insert(-1, 2) %}{{ l | join('+') }}": "1+2+3",
		"{% set d = {'a': 1} %}{% set _ = d.update({'b': 2}) %}{{ d.b }}":                            "2",
		"{% macro f(a=', ', b=[], c=-1) %}{{ a }}{{ b }}{{ c }}{% endmacro %}{{ f() }}":              ", []-1",
		"{% macro m(a) %}{{ caller(a) }}{% endmacro %}{% call(b) m(1 + 1) %}<{{ b }}>{% endcall %}":  "<2>",
		"{% filter indent(2) %}a\n{% filter upper %}b{% endfilter %}{% endfilter %}":                 "a\n  B",
		"{{ 'abc'['x'] }}{{ messages['role'] }}{{ 'éb'[-2] }}{{ 'a'[1] }} {{ messages.0.role }}":     "é user",
		"{% for (a, b) in [[1, 2]] %}{{ '{{{}}}'.format(a + b) }}{% endfor %}":                       "{3}",
		"{{ 1 < 2 and 2 < 3 }}{% if false %}{% set a, b = c %}{{ 1 < 2 < 3 }}{% endif %}":            "True",
		"{% for k, v in [['a', 1], ['b', 0], ['c', 2]] if v and k != 'c' %}{{ k }}{% endfor %}":      "a",
		"{% for i in range(5) if i is odd %}{{ i }}{% else %}none{% endfor %}":                       "13",

		"{{ -7 // 2 }} {{ -7 % 3 }} {{ 7 % -3 }} {{ 'a' ~ none ~ 1.0 }}":        "-4 2 -2 aNone1.0",
		"{{ dict(messages[0], content=1) | tojson }} {{ messages[0].content }}": `{"role": "user", "content": 1} Hello`,
	} {
		got, err := (goldenTemplate{Source: source}).mustCompile(t, "bytes").Render(exchange, Options{})
		if got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", source, got, err, want)
		}
	}
}

// The answers are those of Python's Jinja, with transformers' tojson.
func TestRendersWhereTheLibraryDiffers(t *testing.T) {
	for _, c := range [][2]string{
		{"{{ {'b': [1.0], 'a': '<\u2028'} | tojson(indent=1) }}", "{\n \"b\": [\n  1.0\n ],\n \"a\": \"<\u2028\"\n}"},
		{"{{ {'b': none, 'a': 'é😀'} | tojson(ensure_ascii=true, sort_keys=true, separators=(',', ':')) }}",
			`{"a":"\u00e9\ud83d\ude00","b":null}`},
		{"{% for k, v in {'C': 1, 'b': 2} | dictsort %}{{ k }}{% endfor %}", "bC"},
		{"{% for k, v in {10: 1, 9: 2} | dictsort %}{{ k * v }} {% endfor %}", "18 10 "},
		{"{{ 'abc' | join('-') }} {{ {'k': 1} | list | join }} {{ x | list | length }}", "a-b-c k 0"},
		{"{{ true is number }} {{ x is iterable }} {{ true == 1 }} {{ '10' < '9' }}", "True True True True"},
		{"{{ -1 | abs }} {{ 'ß'.upper() }} {{ 1 in {1: 2} }}", "1 SS True"},
		{"{% set q = 0 %}{% set b %}{% set q = 1 %}{{ q }}{% endset %}{{ b }}{{ q }}", "10"},
		{"{% generation %}{% set q = 1 %}{% endgeneration %}{{ q is defined }}", "False"},
		{"{% for i in [] %}{% else %}{% set q = 1 %}{% endfor %}{{ q is defined }}", "False"},
	} {
		got, err := (goldenTemplate{Source: c[0]}).mustCompile(t, "bytes").Render(exchange, Options{})
		if got != c[1] || err != nil {
			t.Errorf("%s: got %q, %v; want %q", c[0], got, err, c[1])
		}
	}
}

func TestRefusesWhereTheLibraryDiffers(t *testing.T) {
	for source, want := range map[string]string{
		"{{ ['b', 'C'] | sort }}":                 "filter sort",
		"{{ messages | sort(attribute='role') }}": "sort is not supported with attribute",
		"{{ 2.5 | round }}":                       "filter round",
		"{{ 'a' | indent('  ') }}":                "filter indent",
		"{{ 'a'.title() }}":                       "method title",
		"{{ 'a' + 1 }}":                           "+ is not supported",
		"{{ 2 ** 3 }}":                            "** is not supported",
		"{{ 1 / 0 }}":                             "divides by 0",
		"{{ (1, 2) }}":                            "as text",
		"{{ {'1': 2} | length }}":                 "digits as a key",
		"{{ [1, 'a'] }}":                          "as text",
		"{{ varargs }}":                           "varargs",
		"{{ loop.depth }}":                        "loop.depth",
	} {
		got, err := (goldenTemplate{Source: source}).mustCompile(t, "bytes").Render(exchange, Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, %v; want an error with %q", source, got, err, want)
		}
	}
}

func TestLongConversationsAreWithinTheBudget(t *testing.T) {
	var many []Message
	for range 200 {
		many = append(many, Message{Role: "user", Content: strings.Repeat("Why? ", 400)}, Message{
			Role: "assistant", Content: "So.",
		})
	}
	for _, golden := range readGolden[[]goldenTemplate](t, "templates") {
		template := golden.mustCompile(t, "bytes")
		for _, messages := range [][]Message{many, {{Role: "user", Content: strings.Repeat("Why? ", 1<<20)}}} {
			_, err := template.Render(messages, Options{})
			if err != nil && strings.Contains(err.Error(), "the limit") {
				t.Errorf("%s, %d messages: %v", golden.Name, len(messages), err)
			}
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, golden := range readGolden[[]goldenTemplate](f, "templates") {
		f.Add(golden.Source)
	}
	for source := range runaways {
		if len(source) < 200 {
			f.Add(source)
		}
	}
	vocabulary := goldenTemplate{Source: "x", EOS: "</s>"}.mustCompile(f, "bytes").tokenizer
	f.Fuzz(func(t *testing.T, source string) {
		testenv.Bound(t)
		prepared, err := prepare(source)
		if err != nil {
			return
		}
		if prepared != "" && (prepared[0] != '{' || prepared[len(prepared)-1] != '}') {
			t.Errorf("text is left outside tags: %q", prepared)
		}
		template := &Template{tokenizer: vocabulary}
		template.endings = sync.OnceValues(template.findEndings)
		if guard(func() (err error) { template.compiled, err = jinja.Compile(prepared); return err }) != nil {
			return
		}
		if ids, assistant, err := template.Encode(exchange); err == nil && len(ids) != len(assistant) {
			t.Errorf("%d ids have %d marks", len(ids), len(assistant))
		}
	})
}
