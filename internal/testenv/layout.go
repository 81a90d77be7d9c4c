package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// KeepsLayout holds a stored type against its layout, engine/saving/layouts/NAME.txt. tag is "saved" or "json", and
// pointer points to a zero value. MOEVAL_PIN=1 adds new lines to the layout, and nothing removes one.
func KeepsLayout(t *testing.T, name, tag string, pointer any) {
	t.Helper()
	l := layout{t: t, tag: tag, paths: map[any]string{}}
	l.add(name, reflect.ValueOf(pointer).Elem(), nil)
	if lister, ok := pointer.(interface{ Lists() []any }); ok {
		for index, list := range lister.Lists() {
			l.lines = append(l.lines, fmt.Sprintf("%s is list %d", l.paths[list], index))
		}
	}

	path := filepath.Join(Root(t), "engine", "saving", "layouts", name+".txt")
	text, err := os.ReadFile(path)
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	declared := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range declared {
		if !slices.Contains(l.lines, line) {
			t.Errorf("stored files hold this, and it would no longer be read: %s", line)
		}
	}
	added := slices.DeleteFunc(l.lines, func(line string) bool { return slices.Contains(declared, line) })
	if len(added) == 0 {
		return
	}
	if os.Getenv("MOEVAL_PIN") == "" {
		t.Fatalf("if files that lack these are still read rightly, run this test with MOEVAL_PIN=1:\n%s",
			strings.Join(added, "\n"))
	}
	if err := os.WriteFile(path, []byte(strings.Join(append(declared, added...), "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
}

// layout has a line for each number or text that a value stores: its path of stored names, and its kind.
type layout struct {
	t     *testing.T
	tag   string
	lines []string
	paths map[any]string // by a pointer to the slice
}

// add gives every slice one element, so that Lists names the lists within it.
func (l *layout) add(path string, value reflect.Value, enclosing []reflect.Type) {
	own := value.Type()
	switch own.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(own.Elem()))
		l.add(path, value.Elem(), enclosing)
	case reflect.Slice:
		l.paths[value.Addr().Interface()] = path
		value.Set(reflect.MakeSlice(own, 1, 1))
		l.add(path+"[]", value.Index(0), enclosing)
	case reflect.Array:
		lines := len(l.lines)
		for index := range own.Len() {
			l.lines = l.lines[:lines] // all elements have the same lines
			l.add(fmt.Sprintf("%s[%d]", path, own.Len()), value.Index(index), enclosing)
		}
	case reflect.Map:
		l.add(fmt.Sprintf("%s[%v]", path, own.Key().Kind()), reflect.New(own.Elem()).Elem(), enclosing)
	case reflect.Struct:
		l.addFields(path, value, enclosing)
	default:
		l.lines = append(l.lines, fmt.Sprint(path, " ", own.Kind()))
	}
}

func (l *layout) addFields(path string, value reflect.Value, enclosing []reflect.Type) {
	own := value.Type()
	if slices.Contains(enclosing, own) || own.PkgPath() == "time" {
		l.lines = append(l.lines, path+" struct")
		return
	}
	enclosing = append(enclosing, own)
	for index := range own.NumField() {
		field := own.Field(index)
		name, _, _ := strings.Cut(field.Tag.Get(l.tag), ",")
		switch {
		case name == "" && field.Anonymous && l.tag == "json":
			l.add(path, value.Field(index), enclosing)
		case name == "-", !field.IsExported() && l.tag == "json":
		case !field.IsExported():
			l.t.Errorf(`%v.%s must be exported, or have the tag saved:"-"`, own, field.Name)
		case name == "":
			l.t.Errorf("%v.%s is stored, so it needs a name of its own: %s:%q", own, field.Name, l.tag, field.Name)
		default:
			l.add(path+"."+name, value.Field(index), enclosing)
		}
	}
}
