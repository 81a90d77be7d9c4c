package livecodebench

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/datasets/rows"
)

// The encoded values were made by Python's pickle, zlib and base64.
func TestEveryEncodingGivesTheSameTest(t *testing.T) {
	const list = `[{"input":"3\n","output":"9\n","testtype":"stdin"}]`
	for name, value := range map[string]string{
		"list":       list,
		"string":     strconv.Quote(list),
		"protocol 2": `"eJxrYIowZmBgiK5WyswrKC1RslIyjslT0lHKLy2BcC3B3JLU4pKSyoJUoEBxSUpmnlJtbCGDHgAgThKA"`,
		"protocol 3": `"eJxrYI4wZmBgiK5WyswrKC1RslIyjslT0lHKLy2BcC3B3JLU4pKSyoJUoEBxSUpmnlJtbCGDHgAgihKB"`,
		"protocol 4": `"eJxrYJlqzgABPcbR1UqZeQWlJUpWSsYxeUo6SvmlJRCuJZhbklpcUlJZkAoUKC5JycxTqo2dogcATioTpQ=="`,
		"protocol 5": `"eJxrYJ1qzgABPcbR1UqZeQWlJUpWSsYxeUo6SvmlJRCuJZhbklpcUlJZkAoUKC5JycxTqo2dogcATmsTpg=="`,
		"long": `"eJztyLEJwlAUQNEIWSAbhFeLTSoziaB2SZHmG8hLISI4hBu4qKIrWJ7T3fuoD69mUx1vMZV5zeijO5XYxmXNX+6/` +
			`meOSeZ3Hz1hymErczy0AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA` +
			`AAAAAAAA8HfP3Rt6qEMl"`,
	} {
		tests, err := decodeTests(cellOf(t, value))
		if err != nil || !slices.Equal(tests, []Test{{Input: "3\n", Output: "9\n"}}) {
			t.Errorf("%s: %v, %v", name, tests, err)
		}
	}
}

func cellOf(t *testing.T, value string) rows.Cell {
	row, isObject := rows.Object(rows.Cell{Value: `{"hidden": ` + value + "}"}.Parsed())
	if !isObject {
		t.Fatalf("%s is no JSON", value)
	}
	cell, _ := row.Get("hidden")
	return cell
}

func pack(pickle string) string {
	var packed bytes.Buffer
	writer := zlib.NewWriter(&packed)
	_, _ = writer.Write([]byte(pickle))
	_ = writer.Close()
	return strconv.Quote(base64.StdEncoding.EncodeToString(packed.Bytes()))
}

func TestOtherValuesAreErrorsNotZeroTests(t *testing.T) {
	defer func(limit int64) { maxInflated = limit }(maxInflated)
	maxInflated = 1 << 20
	for value, want := range map[string]string{
		`""`: "neither", `null`: "neither", `"tests"`: "neither", `7`: "neither", `"{}"`: "neither",
		`"[{"`:                                "not valid JSON",
		`[{"input":"3"}]`:                     `needs "input" and "output"`,
		`[{"input":3,"output":9}]`:            `as texts, but is {"input":3,"output":9}`,
		pack("\x80\x04\x8c\x04null."):         "null",
		pack("\x80\x02cbuiltins\nlist\n."):    "opcode 0x63",
		pack("\x80\x04\x8c\x02[]\x8c\x02[]."): "not of one string",
		pack("\x80\x04."):                     "not of one string",
		pack("\x80\x04\x8c\x02[]"):            "cut off",
		pack("\x80\x04X\x01"):                 "cut off",
		pack("\x80\x04\x8d\xff\xff\xff\xff\xff\xff\xff\xff[]."): "cut off",
		pack(strings.Repeat("\x94", 2<<20)):                     "more than 1 MiB",
	} {
		if _, err := decodeTests(cellOf(t, value)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", value, err, want)
		}
	}
}
