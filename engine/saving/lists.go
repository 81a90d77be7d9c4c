package saving

import (
	"encoding/gob"
	"errors"
	"reflect"
)

// Lister is a value with long lists. gob holds a whole value in memory, several times over, so these are saved after
// the rest, a batch at a time.
type Lister interface {
	// Lists returns pointers to the slices. It gives the same ones, in the same order, when they are all empty.
	Lists() []any
}

// batchLength is the number of elements that are encoded together.
func batchLength(list reflect.Type) int {
	// A number, or a struct of nothing but numbers and names, is small. Anything else holds lists of its own.
	if list.Elem().Comparable() {
		return 4096
	}
	return 8
}

// encodeWithLists empties the value's lists for the time that it takes.
func encodeWithLists(encoder *gob.Encoder, value Lister) error {
	var lists []reflect.Value
	for _, pointer := range value.Lists() {
		renamed, err := underSavedNames(reflect.ValueOf(pointer))
		if err != nil {
			return err
		}
		place := renamed.Elem()
		list := reflect.ValueOf(place.Interface())
		lists = append(lists, list)
		place.SetZero()
		defer place.Set(list)
	}
	err := encodeValue(encoder, value)
	for _, list := range lists {
		if err == nil {
			err = encoder.Encode(list.Len())
		}
		batch := batchLength(list.Type())
		for start := 0; start < list.Len() && err == nil; start += batch {
			err = encoder.EncodeValue(list.Slice(start, min(start+batch, list.Len())))
		}
	}
	return err
}

// decodeLists follows the decoding of the rest of the value, from a file of size bytes.
func decodeLists(decoder *gob.Decoder, value Lister, size int64) error {
	for _, pointer := range value.Lists() {
		var length int
		if err := decoder.Decode(&length); err != nil {
			return err
		}
		size -= int64(length) // every element takes a byte
		if length < 0 || size < 0 {
			return errors.New("a list is longer than the file")
		}
		renamed, err := underSavedNames(reflect.ValueOf(pointer))
		if err != nil {
			return err
		}
		list := renamed.Elem()
		list.Grow(length)
		for list.Len() < length {
			batch := reflect.New(list.Type())
			if err := decoder.DecodeValue(batch); err != nil {
				return err
			}
			list.Set(reflect.AppendSlice(list, batch.Elem()))
		}
	}
	return nil
}
