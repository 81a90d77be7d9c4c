package livecodebench

import "testing"

const (
	allowsError    = "Your output is correct if its absolute or relative error is at most 10^{-6}."
	allowsAbsolute = "Answers within 10^-5 of the actual answer will be accepted."
)

type comparison struct {
	statement, got, want string
	same                 bool
}

func TestSameOutput(t *testing.T) {
	for _, c := range []comparison{
		{"", "\n a \r\nb\n\n", "a\nb", true},
		{"", "2.5 1  2", "2.500000 +1 2e0", true},
		{"", "1_000 .5 007 inf", "1000 0.50 7. Infinity", true},
		{"", "a  b", "a b", false},
		{"", "1 a", "1.0 a", false},
		{"", "1\n\n2", "1\n2", false},
		{"", "1 2", "1\n2", false},
		{"", "YES", "Yes", false},
		{"", "0x10", "16", false},
		{"", "1/2", "0.5", false},
		{"", "1e999999999", "1", false},
		{"", "", "0", false},
		{"", "0.2857142857142857", "0.285714285714", false},
		{allowsError, "0.2857142857142857", "0.285714285714", true},
		{allowsError, "0.285716", "0.285714285714", false},
		{allowsError, "1000000.9", "1000000.0", true},
		{allowsAbsolute, "1000000.9", "1000000.0", false},
		{allowsError, "2.9999999999", "3", true},
		{allowsError, "90000000000000001", "90000000000000000", false},
		{allowsError, "90000000000000001.0", "90000000000000000", false},
		{allowsError, "nan", "0.5", false},
	} {
		if statedTolerance(c.statement).sameOutput(c.got, c.want) != c.same {
			t.Errorf("%+v", c)
		}
	}
}

func TestSameJSON(t *testing.T) {
	for _, c := range []comparison{
		{"", `[1.0, true, 0, "\u00e9", null]`, `[1,1,false,"é",null]`, true},
		{"", `{"a": [1], "b": 2}`, `{"b": 2.0, "a": [1]}`, true},
		{"", "0.1", "0.10000000000000001", true}, // the same float
		{"", "9007199254740992.0", "9007199254740993", false},
		{"", "[1, 2]", "[2, 1]", false},
		{"", `"1"`, "1", false},
		{"", "null", "false", false},
		{"", "[]", "null", false},
		{"", "{}", "[]", false},
		{"", "[1]", "1", false},
		{"", "0.3333333333333333", "0.33333", false},
		{allowsAbsolute, "[0.3333333333333333]", "[0.33333]", true},
		{allowsError, "90000000000000001", "90000000000000000", false},
	} {
		if statedTolerance(c.statement).sameJSON(c.got, c.want) != c.same {
			t.Errorf("%+v", c)
		}
	}
}

func TestStatedTolerance(t *testing.T) {
	for statement, want := range map[string]string{
		allowsError:                               "1/1000000",
		allowsAbsolute:                            "1/100000",
		"An error of 1e-09 is allowed":            "1/1000000000",
		"Answer to a precision of 0.001.":         "1/1000",
		"The error may be $10^{−4}$ at most":      "1/10000",
		"x is at least 10^{-3}. Print the error.": "<nil>",
		"Count the errors within 10^6 lines":      "<nil>",
		"Count the errors within rows 10-5":       "<nil>",
	} {
		got := "<nil>"
		if bound := statedTolerance(statement).bound; bound != nil {
			got = bound.String()
		}
		if got != want {
			t.Errorf("%s: %s", statement, got)
		}
	}
}
