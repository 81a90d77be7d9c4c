package kv

import (
	"strings"
	"testing"
)

func TestProfilesCombine(t *testing.T) {
	profiles, err := ParseProfiles([]string{
		"dense", " EXACT ", "exact", "exact+read=window:16:64", "mine=q8_0+storage=oracle",
		"keys=affine4-channel+values=q4_0",
	})
	if err != nil {
		t.Fatal(err)
	}
	want := [][2]string{
		{"exact", "codec=affine4+storage=uniform+read=all"},
		{"exact+read=window:16:64", "codec=affine4+storage=uniform+read=window:16:64"},
		{"mine", "codec=q8_0+rotate=on+tail=packed+storage=oracle+read=all"},
		{"keys=affine4-channel+values=q4_0", "keys=affine4-channel+values=q4_0+storage=uniform+read=all"},
	}
	if len(profiles) != len(want) {
		t.Fatalf("got %+v", profiles)
	}
	for index, profile := range profiles {
		if got := [2]string{profile.Name, profile.Settings.String()}; got != want[index] {
			t.Errorf("got %q, want %q", got, want[index])
		}
	}
}

func TestDefaultProfiles(t *testing.T) {
	profiles, err := ParseProfiles([]string{"default"})
	var names []string
	for _, profile := range profiles {
		names = append(names, profile.Name)
	}
	if got := strings.Join(names, " "); err != nil ||
		got != "exact shortlist_base quality systems learned_selector q8_0 q4_0" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBadProfiles(t *testing.T) {
	for items, phrase := range map[string]string{
		"exat": "no preset", "": "no preset", "exact=codec=f16": "is a preset", "Dense=f16": "is a preset",
		"a.b=f16":     "cannot name",
		"a=f16 a=f32": "two profiles", "codec=q3": "q3", "exact+read=window:16": "window",
	} {
		if _, err := ParseProfiles(strings.Split(items, " ")); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q: got %v, want %q", items, err, phrase)
		}
	}
}
