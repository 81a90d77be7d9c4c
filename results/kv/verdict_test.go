package kv_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/kv"
)

func setup(skipsPages bool) kv.Setup {
	return kv.Setup{Model: "m", Profiles: []kv.Definition{{Name: kv.Dense}, {Name: "p", SkipsPages: skipsPages}}}
}

func TestVerdictsOnAProfile(t *testing.T) {
	const idle, large = kv.NotExercised, kv.NoSaving
	for about, c := range map[string]struct {
		skipsPages bool
		pagesRead  *float64
		bytes      int64 // dense fp16 has 1,000
		want       []string
	}{
		"packs, and is meant to read all": {false, new(1.0), 999, nil},
		"skips a page":                    {true, new(0.999), 300, nil},
		"may skip, and does not":          {true, new(1.0), 300, []string{idle}},
		"is as large as fp16":             {false, new(1.0), 1000, []string{large}},
		"seals no page":                   {false, nil, 2000, []string{idle, large}},
	} {
		item := setup(c.skipsPages).Truth(1, 1, map[string]kv.Profile{
			kv.Dense: {ResidentBytes: new(int64(2000)), HalfBytes: new(int64(1000))},
			"p":      {ResidentBytes: &c.bytes, HalfBytes: new(int64(1000)), PagesRead: c.pagesRead},
		})
		if p := item.Profiles["p"]; !slices.Equal(p.Verdicts, c.want) || *p.HalfRatio != float64(c.bytes)/1000 {
			t.Errorf("a profile that %s has %q at %v×, want %q", about, p.Verdicts, *p.HalfRatio, c.want)
		}
		if len(item.Profiles[kv.Dense].Verdicts)+len(item.OutputMatch) > 0 {
			t.Errorf("dense is judged, or texts match that were not generated: %+v", item)
		}
	}
}

// instances has a letter for each answer: S is solved strictly, s leniently, and - not at all.
func instances(dense, profile string) (all []kv.Instance) {
	answer := func(letter byte) kv.Answer {
		return kv.Answer{
			Success: new(letter != '-'), Strict: new(letter == 'S'),
			F1: new(map[byte]float64{'S': 1, 's': 0.5}[letter]), PagesRead: new(1.0),
		}
	}
	for i := range len(dense) {
		all = append(all, kv.Instance{Profiles: map[string]kv.Answer{kv.Dense: answer(dense[i]),
			"p": answer(profile[i])}})
	}
	return all
}

func TestTasksAreRatedAgainstDense(t *testing.T) {
	s, mixed := setup(false), instances("SSSSSSS---", "Ss---SSs--")
	task := s.Task(kv.Passkey, mixed)
	rate := task.Profiles["p"]
	if rate.Solved != 5 || rate.StrictSolved != 3 || rate.Lost != 3 || rate.Success != 50 || rate.Strict != 30 ||
		len(task.Verdicts)+len(rate.Verdicts) > 0 {
		t.Errorf("got %+v and %q", rate, task.Verdicts)
	}
	// Wilson's interval for 5 of 10 is 50 % ± 1.96 √(0.025 + 0.0096) / 1.384.
	if math.Abs(rate.SuccessCI[0]-23.66) > 0.01 || math.Abs(rate.SuccessCI[1]-76.34) > 0.01 {
		t.Errorf("the interval is %v", *rate.SuccessCI)
	}
	if f1 := *s.LongBench(mixed).Profiles["p"].F1; math.Abs(f1-0.4) > 1e-12 {
		t.Errorf("the mean of three 1s, two halves and five 0s is %v", f1)
	}
	item := s.Tasks([]kv.Task{s.Task(kv.Arithmetic, instances("-", "S")), s.Task(kv.Passkey, instances("Ss", "S-"))})
	if item.Task != kv.Passkey || !*item.Profiles[kv.Dense].Success || *item.Profiles["p"].Success ||
		len(item.Verdicts) > 0 {
		t.Errorf("the published keys do not describe the passkey: %+v", item)
	}
}

func TestWhatDenseFailsIsUninformative(t *testing.T) {
	for dense, want := range map[string]bool{"--": true, "-s": false} {
		s, all := setup(false), instances(dense, "SS")
		task := s.Task(kv.Passkey, all)
		for _, verdicts := range [][]string{task.Verdicts, s.Tasks([]kv.Task{task}).Verdicts,
			s.LongBench(all).Verdicts} {
			if slices.Contains(verdicts, kv.Uninformative) != want {
				t.Errorf("dense has %s, and the verdicts are %q", dense, verdicts)
			}
		}
	}
}

func TestGainsAreToldWithLosses(t *testing.T) {
	d := kv.Document{Setup: setup(false)}
	d.CompactTask.Put("m", 64,
		d.Tasks([]kv.Task{d.Task(kv.Passkey, instances("SS---", "S-Ss-")),
			d.Task(kv.Arithmetic, instances("--", "SS"))}))
	evalstest.Contains(t, d.Verdict()[0],
		"5 instances, dense solves 2. Of those, p loses 1. Of the other 3, p solves 2.")
}

func TestOneSkippedPageExercisesATask(t *testing.T) {
	s, all := setup(true), instances("SS", "SS")
	if got := s.Task(kv.Passkey, all).Profiles["p"].Verdicts; !slices.Equal(got, []string{kv.NotExercised}) {
		t.Errorf("with every page read: %q", got)
	}
	*all[1].Profiles["p"].PagesRead = 0.9
	if got := s.Task(kv.Passkey, all).Profiles["p"].Verdicts; len(got) > 0 {
		t.Errorf("with some skipped: %q", got)
	}
}

func TestSentences(t *testing.T) {
	d := example("m")
	// systems is closer than q8_0, but saves nothing.
	evalstest.Contains(t, strings.Join(d.Verdict(), " "), "At 2,048 tokens the smallest profile is exact: 0.320×",
		"saves memory is q8_0: 0.540×",
		"dense takes 14.0 ms, 4.00 of them", "fastest attention is shortlist_base's, 2.21 ms",
		"16 instances, dense solves 14. Of those, shortlist_base loses 2.",
		"dense has an F1 of 0.750, and the other profiles 0.500.")
	evalstest.Contains(t, strings.Join(d.Cautions(), " "),
		"not exercised, since every page was read: shortlist_base at 1,024 tokens.",
		"no saving, since the bytes reach those of dense fp16: systems at 1,024 and 2,048 tokens.",
		"uninformative, since dense itself fails every instance: arithmetic at 1,024 and 2,048 tokens.")
	evalstest.Contains(t, strings.Join(d.Basis(), " "), "Paged layers: 1-3, 7.", "(GDN): 0, 4-6.", "a made-up CPU",
		"not a benchmark")
}

func TestWhatWasNotExercisedWinsNothing(t *testing.T) {
	d := example("m")
	delete(d.BackendTruth["m"], "2048")
	d.CompactTask, d.LongBenchMini = nil, nil
	idle := d.At(d.BackendTruth, 1024).Profiles["shortlist_base"]
	*idle.HalfRatio, *idle.MeanKLD, *idle.AttentionMilliseconds = 0.01, 0, 0.01
	rows, err := d.Rows()
	evalstest.Must(t, err)
	for _, text := range []string{strings.Join(d.Verdict(), " "), kv.Memory(rows)} {
		if strings.Contains(text, "shortlist_base") || !strings.Contains(text, "smallest profile is exact") {
			t.Error(text)
		}
	}
	d.Profiles = slices.DeleteFunc(d.Profiles, func(p kv.Definition) bool {
		return p.Name == "exact" || p.Name == "q8_0"
	})
	evalstest.Contains(t, d.Verdict()[0], "no profile that was exercised holds fewer bytes")
}
