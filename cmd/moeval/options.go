package main

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// option is the one declaration of a flag. It says where the value goes, which values are allowed, what the shell
// completes, and how run.json records it.
type option struct {
	*pflag.Flag
	value    func() any  // for run.json
	recorded func() bool // whether run.json has it
	names    kind
	steps    []func() error // that check it and resolve it, in their order
}

// kind is what a flag's values name.
type kind int

const (
	namesFile   kind = 1 << iota // a file, or a folder of which nothing is read that a run could have written
	namesFolder                  // a file, or a folder that may be a run's, and whose files are read
	namesRows                    // data, which may also be a pipe or on the Hub
	namesDomain                  // NAME= may come first
	namesServer                  // a URL
)

// newOption binds a flag to a variable, whose value is the default. A variable that is itself a pointer stays nil
// unless the flag is given.
func newOption(target any, name, usage string) *option {
	set, o := pflag.NewFlagSet(name, pflag.ContinueOnError), new(option)
	o.value = func() any { return reflect.ValueOf(target).Elem().Interface() }
	o.recorded = func() bool { return true }
	switch p := target.(type) {
	case *string:
		set.StringVar(p, name, *p, usage)
	case *bool:
		set.BoolVar(p, name, *p, usage)
	case *int:
		set.IntVar(p, name, *p, usage)
	case *uint64:
		set.Uint64Var(p, name, *p, usage)
	case *float64:
		set.Float64Var(p, name, *p, usage)
	case **int:
		o.pointTo(p, set.Int(name, 0, usage))
	case **float64:
		o.pointTo(p, set.Float64(name, 0, usage))
	case *[]string:
		set.StringArrayVar(p, name, *p, usage)
	case commas:
		set.StringSliceVar(p.list, name, *p.list, usage)
		target = p.list
	case *[]int:
		set.IntSliceVar(p, name, *p, usage)
	case *[]float64:
		set.Float64SliceVar(p, name, *p, usage)
	case *time.Duration:
		set.Var((*period)(p), name, usage)
		o.value = func() any { return p.Seconds() }
	default:
		set.Var(target.(pflag.Value), name, usage)
	}
	o.Flag = set.Lookup(name)
	return o
}

// commas marks a list whose flag takes several items at once.
type commas struct{ list *[]string }

func (o *option) pointTo(pointer, value any) {
	o.then(func() error {
		reflect.ValueOf(pointer).Elem().Set(reflect.ValueOf(value))
		return nil
	})
}

// always adds a step that follows the parsing of the command line.
func (o *option) always(step func() error) *option {
	o.steps = append(o.steps, step)
	return o
}

// then adds a step that is taken if the flag is given.
func (o *option) then(step func() error) *option {
	return o.always(func() error {
		if !o.Changed {
			return nil
		}
		return step()
	})
}

// must refuses the flag, if it is given, unless a condition holds. The rule follows its name in the message.
func (o *option) must(holds func() bool, rule string) *option {
	return o.then(func() error {
		if !holds() {
			return usagef("--%s %s", o.Name, rule)
		}
		return nil
	})
}

// onlyIf is for a flag that has no use, and no place in run.json, unless a condition holds.
func (o *option) onlyIf(holds func() bool, rule string) *option {
	return o.must(holds, rule).recordedIf(holds)
}

func (o *option) number() float64 {
	number, _ := strconv.ParseFloat(o.Value.String(), 64) // pflag has read it as one
	return number
}

func (o *option) atLeast(least int) *option {
	return o.must(func() bool { return o.number() >= float64(least) }, fmt.Sprintf("must be at least %d", least))
}

func (o *option) within(least, most int) *option {
	inRange := func() bool { return o.number() >= float64(least) && o.number() <= float64(most) }
	return o.must(inRange, fmt.Sprintf("must be from %d to %d", least, most))
}

func (o *option) oneOf(values ...string) *option {
	last, list := len(values)-1, "one of "+strings.Join(values, ", ")
	if last < 3 {
		list = strings.Join(values[:last], ", ") + " or " + values[last]
	}
	return o.offer(values...).then(func() error {
		if text := o.Value.String(); !slices.Contains(values, text) {
			return usagef("--%s is %s, not %q", o.Name, list, text)
		}
		return nil
	})
}

// offered is the annotation that holds a flag's values for the shell.
const offered = "moeval_offered"

// offer lets the shell complete the flag's values.
func (o *option) offer(values ...string) *option {
	o.Annotations = map[string][]string{offered: values}
	return o
}

// registerOffers is only for the shell's requests: cobra keeps what is registered until the process ends.
func registerOffers(root *cobra.Command) {
	for _, command := range root.Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if values := flag.Annotations[offered]; values != nil {
				complete := cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
				_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // fails only if it has one already
			}
		})
	}
}

// showing sets the default that the help would show, where the usage describes it in words.
func (o *option) showing(text string) *option {
	o.DefValue = text
	return o
}

func (o *option) naming(names kind) *option {
	o.names = names
	return o
}

func (o *option) recordedAs(value func() any) *option {
	o.value = value
	return o
}

func (o *option) nullIf(holds func() bool) *option {
	value := o.value
	return o.recordedAs(func() any {
		if holds() {
			return nil
		}
		return value()
	})
}

// orNull records a zero as null.
func (o *option) orNull() *option {
	value := o.value
	return o.nullIf(func() bool { return reflect.ValueOf(value()).IsZero() })
}

func (o *option) recordedIf(holds func() bool) *option {
	o.recorded = holds
	return o
}

// ifSet leaves a zero out of run.json, so that a run which began before the flag existed is still the same run.
func (o *option) ifSet() *option {
	return o.recordedIf(func() bool { return !reflect.ValueOf(o.value()).IsZero() })
}

// unrecorded is for a flag that bears on no result, or whose value in force the evaluation records.
func (o *option) unrecorded() *option { return o.recordedIf(func() bool { return false }) }

// given lists the values that the command line set the flag to.
func (o *option) given() []string {
	if !o.Changed {
		return nil
	}
	if list, repeatable := o.Value.(pflag.SliceValue); repeatable {
		return list.GetSlice()
	}
	return []string{o.Value.String()}
}

// period is a flag's time above 0, in seconds unless it has a unit.
type period time.Duration

func (p *period) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	value, err := time.ParseDuration(text)
	if err != nil || value <= 0 {
		return errors.New("give a time above 0, such as 6, 90s or 10m")
	}
	*p = period(value)
	return nil
}

func (p *period) String() string { return time.Duration(*p).String() }

func (*period) Type() string { return "time" }
