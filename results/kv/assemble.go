package kv

import (
	"cmp"
	"slices"

	"github.com/moeval/moeval/metrics"
)

// idle says that a profile's settings had nothing to act on, given the share of its pages that it read.
func (d Definition) idle(pagesRead *float64) bool {
	return d.Name != Dense && (pagesRead == nil || d.SkipsPages && *pagesRead >= 1)
}

func verdict(holds bool, phrase string) []string {
	if holds {
		return []string{phrase}
	}
	return nil
}

// Truth completes a case of backend_truth. To each profile, which must have its bytes, it adds HalfRatio, OutputMatch
// and the verdicts. PagesRead must be set for every paged profile that sealed a page, and for no other.
func (s Setup) Truth(prompts, scoredTokens int, profiles map[string]Profile) Case {
	item := Case{
		Prompts: prompts, ScoredTokens: scoredTokens, Profiles: map[string]Profile{}, OutputMatch: map[string]*bool{},
	}
	for _, definition := range s.Profiles {
		p := profiles[definition.Name]
		p.HalfRatio = new(float64(*p.ResidentBytes) / float64(*p.HalfBytes))
		p.Verdicts = slices.Concat(verdict(definition.idle(p.PagesRead), NotExercised),
			verdict(definition.Name != Dense && *p.HalfRatio >= 1, NoSaving))
		item.Profiles[definition.Name] = p
		if p.Text != nil {
			item.OutputMatch[definition.Name] = new(p.FirstDifference == nil)
		}
	}
	return item
}

// Task rates the instances, of which there is at least one. Each has an answer of every profile, with both successes.
func (s Setup) Task(name string, instances []Instance) Task {
	task := Task{Name: name, Instances: instances, Profiles: map[string]Rate{}}
	for _, definition := range s.Profiles {
		r := Rate{Verdicts: definition.verdictsOn(instances)}
		for _, instance := range instances {
			answer := instance.Profiles[definition.Name]
			if *answer.Strict {
				r.StrictSolved++
			}
			if *answer.Success {
				r.Solved++
			} else if *instance.Profiles[Dense].Success {
				r.Lost++
			}
		}
		r.Success, r.SuccessCI = percent(r.Solved, len(instances))
		r.Strict, r.StrictCI = percent(r.StrictSolved, len(instances))
		task.Profiles[definition.Name] = r
	}
	task.Verdicts = verdict(task.Profiles[Dense].Solved == 0, Uninformative)
	return task
}

func percent(successes, trials int) (float64, *metrics.Interval) {
	return 100 * float64(successes) / float64(trials),
		metrics.Wilson(successes, trials).Map(func(share float64) float64 { return 100 * share })
}

func (d Definition) verdictsOn(instances []Instance) []string {
	exercised := func(i Instance) bool { return !d.idle(i.Profiles[d.Name].PagesRead) }
	return verdict(!slices.ContainsFunc(instances, exercised), NotExercised)
}

// Tasks makes a case of compact_task from one or more results of Task. The published keys have room for one task:
// they describe the passkey, or without it the first.
func (s Setup) Tasks(tasks []Task) Case {
	shown := tasks[max(0, slices.IndexFunc(tasks, func(t Task) bool { return t.Name == Passkey }))]
	item := Case{Task: shown.Name, Tasks: tasks, Verdicts: shown.Verdicts, Profiles: map[string]Profile{}}
	for _, definition := range s.Profiles {
		p := definition.over(shown.Instances)
		p.Success = new(shown.Profiles[definition.Name].Solved == len(shown.Instances))
		item.Profiles[definition.Name] = p
	}
	return item
}

// LongBench makes a case of longbench_mini from one or more rows. Each has an answer of every profile, with its F1.
func (s Setup) LongBench(rows []Instance) Case {
	item := Case{
		Dataset: rows[0].Dataset, PromptID: rows[0].PromptID, RowIndex: rows[0].RowIndex, Rows: rows,
		Profiles: map[string]Profile{},
	}
	for _, definition := range s.Profiles {
		var scores []float64
		for _, row := range rows {
			scores = append(scores, *row.Profiles[definition.Name].F1)
		}
		p := definition.over(rows)
		mean, interval := metrics.StratifiedShare([]metrics.Stratum{{Weight: 1, Values: scores}})
		p.F1, p.F1CI = new(mean/100), interval.Map(func(percent float64) float64 { return percent / 100 })
		item.Profiles[definition.Name] = p
	}
	item.Verdicts = verdict(*item.Profiles[Dense].F1 == 0, Uninformative)
	return item
}

// over gives a profile's first text, the median of its latencies and the most bytes that it held.
func (d Definition) over(instances []Instance) Profile {
	p := Profile{Text: new(instances[0].Profiles[d.Name].Text), Verdicts: d.verdictsOn(instances)}
	var latencies []float64
	for _, instance := range instances {
		answer := instance.Profiles[d.Name]
		if answer.LatencyMilliseconds != nil {
			latencies = append(latencies, *answer.LatencyMilliseconds)
		}
		p.ResidentBytes = cmp.Or(p.ResidentBytes, answer.ResidentBytes)
		if answer.ResidentBytes != nil && *answer.ResidentBytes > *p.ResidentBytes {
			p.ResidentBytes = answer.ResidentBytes
		}
	}
	slices.Sort(latencies)
	if len(latencies) > 0 {
		p.LatencyMilliseconds = new((latencies[(len(latencies)-1)/2] + latencies[len(latencies)/2]) / 2)
	}
	return p
}
