package schema

import (
	"reflect"
	"testing"
)

type ownForm struct{}

func (ownForm) MarshalJSON() ([]byte, error) { return []byte("1"), nil }

func TestTypesThatWouldBeMisdescribedAreRefused(t *testing.T) {
	type versioned[T any] struct {
		Version int `json:"format_version"`
		Value   T   `json:"value"`
	}
	for _, value := range []any{versioned[ownForm]{}, versioned[chan int]{}, struct{}{}} {
		if _, err := (Document{Type: reflect.TypeOf(value)}).Published(); err == nil {
			t.Errorf("%T was described", value)
		}
	}
}
