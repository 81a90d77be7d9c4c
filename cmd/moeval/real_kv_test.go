//go:build real

package main

import "testing"

// The pass keys stand at 0.3, 0.7 and 0.5 of 512 tokens, where the windows do not reach.
func TestRealWindowLosesThePasskey(t *testing.T) {
	d := profilesOf(t, "--ref", download(t, smolLM2), "--contexts", "512", "--limit", "3", "--sequences", "1",
		"--max-tokens", "1",
		"--skip", "instruction,arithmetic,longbench", "--profiles", "q8_0,window=codec=f16+read=window:16:64")
	task := d.CompactTask[d.Model]["512"].Tasks[0]
	dense, packed, window := task.Profiles["dense"], task.Profiles["q8_0"], task.Profiles["window"]
	if dense.Solved != 3 || packed.Solved != 3 || window.Solved != 0 {
		t.Errorf("dense solved %d of 3, q8_0 %d and the window %d: %+v",
			dense.Solved, packed.Solved, window.Solved, task.Instances)
	}
}
