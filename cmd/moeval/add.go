package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/page"
)

// addition is a finished run to which a driver adds its coders.
type addition struct {
	folder.Finished
	dir      string
	given    *flags   // those of add itself
	insisted []string // settings that get their recorded values, although they were not typed
}

// newAdd makes the command add. It runs the command that a folder records, with the folder's settings and other coders.
func newAdd(defaults task.Settings, typed []string) *cobra.Command {
	own := &flags{Settings: defaults, command: "add"}
	own.addOverrides()
	command := &cobra.Command{
		Use:   "add DIR [NAME=]MODEL...",
		Short: "Add more models to a finished run, and redraw its comparison",
		Long: "Measure more coders with the settings, the ref and the data that DIR records, and redraw the " +
			"comparison. A MODEL is named as after --coder. Those that DIR already has are not run again.\n\n" +
			"If the ref or the data has moved, name its new place. If it has changed, nothing is added.",
		Example: `  moeval add ladder model-IQ4_XS.gguf
  moeval add ladder 'unsloth/model-GGUF:*' --stream
  moeval add ladder mine=out.gguf --ref moved/model-BF16.gguf`,
		Args: cobra.MinimumNArgs(2),
	}
	own.attach(command)
	command.RunE = work(func(command *cobra.Command, arguments []string) error {
		finished, err := folder.ReadFinished(arguments[0])
		if err != nil {
			return err
		}
		a := &addition{Finished: finished, dir: arguments[0], given: own}
		attempt := func() error {
			f, prepare, err := a.replay(defaults)
			if err != nil {
				return err
			}
			f.coderGroups, f.option("coder").Changed = [][]string{slices.Clone(arguments[1:])}, true
			d := newDriver(command, f, typed)
			d.addition = a
			return d.drive(command.Context(), a.checking(prepare))
		}
		err = attempt()
		if differing, is := errors.AsType[otherSettings](err); is {
			a.insisted = differing
			return attempt()
		}
		return err
	})
	return command
}

// addOverrides declares add's flags. They are not resolved here, but handed to the recorded command.
func (f *flags) addOverrides() {
	var data, calibration []string
	var profile, imatrix, cache, python string
	var unconfined bool
	f.addRef("`MODEL`: the run's ref, if it has moved or is a server")
	f.add(&data, "data", "`[NAME=]FILE`: the run's data, if it has moved; repeatable")
	f.add(&calibration, "calibration", "`FILE`: text on which prune: and tiered: rank the experts; repeatable")
	f.add(&profile, "profile", "`PATH`: the run's profile of experts, if it has moved")
	f.add(&imatrix, "imatrix", "`FILE`: the importance matrix for new quant: and tiered: coders (default: the run's)")
	f.add(&cache, "ref-cache", "`DIR`: the ref's cache (default: the run's, if it is still there)")
	f.add(&python, "python", "`PROGRAM`: the Python that runs LiveCodeBench's solutions (default: one on PATH)")
	f.add(&unconfined, "no-sandbox", "run the models' programs unconfined, with your own rights")
	f.addThreads("threads to compute on")
	f.addMemory()
	f.addGPU()
	f.addStream()
	f.addOutput("COMMAND", "'mean_kld>0.05' holds for a new coder")
	f.addCard()
	f.drop("out")
	f.reword("gpu", "experimental and untimed: score on the best GPU, with --gpu=N on device N, or with "+
		"--gpu=false on the CPU (default: as the run did)")
	f.reword("force", "give up an unfinished addition of other coders")
	f.reword("json", "print the new coders' result.json in place of the summary")
}

// overrides reports whether add was given a flag, in place of the run's own value.
func (a *addition) overrides(name string) bool {
	return a.given.has(name) && a.given.option(name).Changed
}

// checking wraps the recorded command's preparer. It first drops the coders that the folder has, and afterwards checks
// that the ref and the data are the recorded ones.
func (a *addition) checking(prepare preparer) preparer {
	return func(ctx context.Context, d *driver) (*plan, error) {
		if err := a.dropMeasured(ctx, d); err != nil {
			return nil, err
		}
		if len(d.Coders) == 0 {
			return a.nothingNew(d), nil
		}
		p, err := prepare(ctx, d)
		if err != nil {
			return nil, err
		}
		err = a.checkSettings(p)
		if err == nil { // since this may read the whole ref
			err = a.checkInputs(ctx, d, p)
		}
		if err != nil {
			_ = p.Close() // nothing was written
			return nil, err
		}
		mixed := results.MixedEngines("the first coders were measured", a.Run.Engine(), d.record.Engine())
		d.changes = append(d.changes, mixed...)
		d.warn(mixed...)
		return p, nil
	}
}

// nothingNew redraws the comparison, which an interrupted addition may have left undone.
func (a *addition) nothingNew(d *driver) *plan {
	p := finished(d.comparisonFindings(nil))
	p.unsaved = len(a.Run.Coders) == 0
	return p
}

// present has an addition's results saved beside the earlier ones, and all of them ranked.
func (a *addition) present(d *driver, out *output, added []results.Folder) {
	var whole compare.Comparison
	var all []results.Folder
	out.page = func() page.Page {
		if all == nil {
			return page.Page{}
		}
		return whole.RankingPage(all)
	}
	out.save = func(claimed *folder.Claimed, _ func(string) error) (err error) {
		if err := d.unlessUndrawn(claimed.Add(added, drawRun)); err != nil {
			return err
		}
		var dirs []string
		all, dirs, err = readCoders(a.dir)
		if err == nil {
			whole, err = d.compareCoders(all, dirs, claimed.WriteComparison)
		}
		if err != nil {
			return fmt.Errorf("the new results are saved in %s, but not the comparison: %w", a.dir, err)
		}
		return nil
	}
}

// readCoders reads the results of all of a run's coders.
func readCoders(dir string) (all []results.Folder, dirs []string, err error) {
	finished, err := folder.ReadFinished(dir)
	if err != nil {
		return nil, nil, err
	}
	for _, coder := range finished.Coders {
		content, err := results.Read(coder.Dir)
		if err != nil {
			return nil, nil, err
		}
		all, dirs = append(all, content), append(dirs, coder.Dir)
	}
	return all, dirs, nil
}
