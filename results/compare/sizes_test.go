package compare

import (
	"slices"
	"testing"

	"github.com/moeval/moeval/results"
)

// sized returns a run whose weights and file have so many bytes.
func sized(t *testing.T, name string, scale float64, weights, file int64) results.Folder {
	content := text(t, name, scale)
	content.Document.ModelBytes, content.Document.ModelFileBytes = weights, file
	return content
}

func onFront(group Group) (names []string) {
	for _, e := range group.Entries {
		if *e.Pareto {
			names = append(names, e.Name)
		}
	}
	return names
}

func TestHeadersDoNotDecideTheFront(t *testing.T) {
	group := compared(t,
		sized(t, "better", 4, 103_000_900, 105_454_400), sized(t, "large", 5, 198e6, 200e6),
		sized(t, "plain", 7, 103_000_000, 105_454_100), sized(t, "small", 8, 102e6, 104_400_000)).Groups[0]
	if got := onFront(group); !slices.Equal(got, []string{"better", "small"}) {
		t.Errorf("got %q", got)
	}
}

// The first release recorded no file's size.
func TestARunWithoutAFileDoesNotPassForSmaller(t *testing.T) {
	group := compared(t, sized(t, "old", 1, 110e6, 0), sized(t, "new", 2, 108e6, 110e6)).Groups[0]
	if got := group.Size(group.Entries[0]).String(); got != "≈ 112 MB" {
		t.Errorf("its size is %s", got)
	}
	if beaten := group.Result().BeatenNames(); beaten != nil || len(onFront(group)) != 2 {
		t.Errorf("%q are beaten, and %q on the front", beaten, onFront(group))
	}
}
