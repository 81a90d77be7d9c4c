package longbench

// Score is the mean of some rows or tasks.
type Score struct {
	Name   string
	Value  *float64 // from 0 to 100; nil if no row was graded
	Rows   int      // those graded
	Failed int      // those whose request failed, which are in no mean
}

// TaskScore is one task's score.
type TaskScore struct {
	Score
	Category string // "" for v2
	Language string // "en", "zh", or "code", which counts towards both
	Metric   string
	// Lengths has the bands "0-4k", "4-8k" and "8k+" for a task of LongBench-E, and "short", "medium" and
	// "long" for v2.
	Lengths      []Score
	Difficulties []Score // "easy" and "hard", for v2
}

// Scores is what LongBench reports. Nothing is rounded.
type Scores struct {
	Tasks []TaskScore // in the benchmark's order
	// Edition names the benchmark that the fields below describe: "v1", "e" or "v2". The three are never
	// averaged together; if the set mixes them, this is the first of them that it has.
	Edition    string
	Categories []Score // each the mean of its tasks
	// The headlines are means of category means, from 0 to 100; for v2, Overall is the accuracy. One is nil
	// without a graded task in its language.
	English, Chinese, Overall *float64
	// Complete is whether every task of the edition has a score. If not, the headlines cover only the tasks
	// present and cannot be set beside published ones.
	Complete bool
}
