package task

import (
	"context"
	"fmt"
	"sync"

	"github.com/moeval/moeval/engine/saving"
)

// Submission is a reply to one of a task's items.
type Submission struct {
	Item  int
	Reply Reply
}

// key is a reply's part in the key of its verdict. Its text is part of the format of saved progress.
func (r Reply) key() saving.Verbatim {
	return saving.Verbatim(fmt.Sprintf("task.Reply{Text:%q, Truncated:%t}", r.Text, r.Truncated))
}

// GradeAll grades on several threads. Equal submissions are graded once, so that they cannot get different
// verdicts by the luck of a time limit. progress is called one call at a time.
func GradeAll(
	ctx context.Context, problems Task, submissions []Submission, threads int, store *saving.Store,
	progress func(done float64, detail string),
) ([]Verdict, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	queue, places := make(chan Submission, len(submissions)), map[Submission][]int{}
	for index, submission := range submissions {
		places[submission] = append(places[submission], index)
		if len(places[submission]) == 1 {
			queue <- submission
		}
	}
	close(queue)

	memo, items := saving.OpenMemo[Verdict](store, "verdicts"), problems.Items()
	if memo.Len() > 0 {
		store.Tellf("the grading resumes with %d of its %d verdicts saved", memo.Len(), len(places))
	}
	defer memo.Flush()
	var workers sync.WaitGroup
	var lock sync.Mutex
	verdicts, done := make([]Verdict, len(submissions)), 0
	for range min(threads, len(places)) {
		workers.Go(func() {
			for submission := range queue {
				if ctx.Err() != nil {
					return
				}
				item := items[submission.Item]
				key := saving.Key(item.Group, item.ID, item.Gold, submission.Reply.key())
				verdict, known := memo.Get(key)
				if !known {
					var err error
					verdict, err = problems.Grade(ctx, submission.Item, submission.Reply)
					if err != nil {
						stop(fmt.Errorf("grading problem %s: %w", item.ID, err))
						return
					} else if ctx.Err() == nil { // a solution that was interrupted has not failed
						memo.Put(key, verdict)
					}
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
