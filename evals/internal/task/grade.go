package task

import (
	"context"
	"fmt"
	"sync"
)

// Submission is a reply to one of a task's items.
type Submission struct {
	Item  int
	Reply Reply
}

// GradeAll grades on several threads. Equal submissions are graded once, so that they cannot get different
// verdicts by the luck of a time limit. progress is called one call at a time.
func GradeAll(ctx context.Context, problems Task, submissions []Submission, threads int, progress func(done float64, detail string)) ([]Verdict, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	queue, places := make(chan Submission, len(submissions)), map[Submission][]int{}
	for index, submission := range submissions {
		if places[submission] = append(places[submission], index); len(places[submission]) == 1 {
			queue <- submission
		}
	}
	close(queue)

	var workers sync.WaitGroup
	var lock sync.Mutex
	verdicts, done := make([]Verdict, len(submissions)), 0
	for range min(threads, len(places)) {
		workers.Go(func() {
			for submission := range queue {
				if ctx.Err() != nil {
					return
				}
				verdict, err := problems.Grade(ctx, submission.Item, submission.Reply)
				if err != nil {
					stop(fmt.Errorf("grading problem %s: %w", problems.Items()[submission.Item].ID, err))
					return
				}
				lock.Lock()
				for _, index := range places[submission] {
					verdicts[index], done = verdict, done+1
				}
				progress(float64(done)/float64(len(verdicts)), fmt.Sprintf("%d/%d responses", done, len(verdicts)))
				lock.Unlock()
			}
		})
	}
	workers.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return verdicts, nil
}
