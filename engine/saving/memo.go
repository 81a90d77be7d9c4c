package saving

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
)

// Verbatim is a part of a Key that is hashed as it stands.
type Verbatim string

// GoString implements fmt.GoStringer.
func (v Verbatim) GoString() string { return string(v) }

// Key names something by all that it depends on. The parts are numbers, texts and slices of those. Anything else would
// bring Go's names of types and fields into the key, so it is a bug.
func Key(parts ...any) string {
	digest := sha256.New()
	for _, part := range parts {
		if kind := reflect.TypeOf(part); !isPlain(kind) {
			panic(fmt.Sprintf("a key cannot depend on a %v", kind))
		}
		fmt.Fprintf(digest, "%#v\n", part)
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:16])
}

func isPlain(part reflect.Type) bool {
	if part.Kind() == reflect.Slice {
		return part.PkgPath() == "" && part.Elem().PkgPath() == "" && isPlain(part.Elem())
	}
	return part.Kind() <= reflect.Float64 || part.Kind() == reflect.String
}

// Memo remembers the results of many separate pieces of work. It is safe for concurrent use.
type Memo[T any] struct {
	store   *Store
	name    string
	files   int
	saved   map[string]T
	unsaved map[string]T
}

// OpenMemo reads what earlier attempts remembered under a name. Each save added one file.
func OpenMemo[T any](store *Store, name string) *Memo[T] {
	m := &Memo[T]{store: store, name: name, saved: map[string]T{}, unsaved: map[string]T{}}
	for {
		batch := map[string]T{}
		found := store.Load(m.next(), &batch)
		if !found {
			return m
		}
		maps.Copy(m.saved, batch)
		m.files++
	}
}

func (m *Memo[T]) next() string { return fmt.Sprint(m.name, "-", m.files) }

// Len is the number of results that earlier attempts left.
func (m *Memo[T]) Len() int { return len(m.saved) }

// Get returns one of those.
func (m *Memo[T]) Get(key string) (value T, found bool) {
	value, found = m.saved[key]
	return value, found
}

// Put adds a result, which must not change afterwards.
func (m *Memo[T]) Put(key string, value T) {
	if !m.store.Active() {
		return
	}
	m.store.lock.Lock()
	defer m.store.lock.Unlock()
	m.unsaved[key] = value
	if m.store.Due(0) {
		m.Flush()
	}
}

// Flush saves what is not yet saved. No Put may be under way.
func (m *Memo[T]) Flush() {
	if len(m.unsaved) > 0 && m.store.Save(m.next(), m.unsaved) {
		m.files++
	}
	clear(m.unsaved)
}
