package kernels

// Each calls run under every tier that this machine has, and then restores the active one. Like Use,
// it is for tests and benchmarks.
func Each(run func(Tier)) {
	defer Use(Active())
	for _, tier := range Available() {
		Use(tier)
		run(tier)
	}
}
