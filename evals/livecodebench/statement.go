package livecodebench

// Statement returns an item's problem, without the rest of its prompt.
func (s *Set) Statement(item int) string { return s.problems[item].Statement }
