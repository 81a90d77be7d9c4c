package saving

import (
	"encoding/gob"
	"fmt"
	"reflect"
)

func encodeValue(encoder *gob.Encoder, value any) error {
	pointer := reflect.New(reflect.TypeOf(value))
	pointer.Elem().Set(reflect.ValueOf(value))
	renamed, err := underSavedNames(pointer)
	if err != nil {
		return err
	}
	return encoder.EncodeValue(renamed)
}

func decodeValue(decoder *gob.Decoder, pointer any) error {
	renamed, err := underSavedNames(reflect.ValueOf(pointer))
	if err != nil {
		return err
	}
	return decoder.DecodeValue(renamed)
}

// underSavedNames returns a pointer to the same memory as its argument's, with a type whose fields are called as their
// tags say. gob knows fields by name and passes over those that it does not know, so it must never see a Go name.
func underSavedNames(pointer reflect.Value) (reflect.Value, error) {
	renamed, err := savedType(pointer.Type().Elem())
	if err != nil {
		return reflect.Value{}, err
	}
	return reflect.NewAt(renamed, pointer.UnsafePointer()), nil
}

// savedType differs from its argument in names alone, so the two are alike in memory.
func savedType(own reflect.Type) (reflect.Type, error) {
	switch own.Kind() {
	case reflect.Struct:
		return savedStruct(own)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
	default:
		return own, nil
	}
	element, err := savedType(own.Elem())
	switch {
	case err != nil:
		return nil, err
	case own.Kind() == reflect.Pointer:
		return reflect.PointerTo(element), nil
	case own.Kind() == reflect.Slice:
		return reflect.SliceOf(element), nil
	case own.Kind() == reflect.Array:
		return reflect.ArrayOf(own.Len(), element), nil
	}
	return reflect.MapOf(own.Key(), element), nil
}

func savedStruct(own reflect.Type) (reflect.Type, error) {
	fields := make([]reflect.StructField, own.NumField())
	for index := range fields {
		field := own.Field(index)
		name := field.Tag.Get("saved")
		if name == "" {
			return nil, fmt.Errorf("%v.%s has no tag that gives its saved name, or -", own, field.Name)
		}
		if name == "-" { // gob skips an unexported field
			fields[index] = reflect.StructField{Name: fmt.Sprint("unsaved", index), PkgPath: "saving", Type: field.Type}
			continue
		}
		renamed, err := savedType(field.Type)
		if err != nil {
			return nil, err
		}
		fields[index] = reflect.StructField{Name: name, Type: renamed}
	}
	return reflect.StructOf(fields), nil
}
