package main

import (
	"strings"

	"github.com/moeval/moeval/results/card"
)

// addCard declares the options of report.md. Pages find them among the run's recorded settings.
func (f *flags) addCard() {
	var options card.Options
	names := card.ColumnNames()
	f.add(commas{&options.Columns}, card.SettingColumns,
		"`NAME,...`: the columns of report.md, in order, among "+strings.Join(names, ", ")).
		offer(names...).ifSet().
		then(func() error {
			if err := card.CheckColumns(options.Columns); err != nil {
				return usagef("--columns %w", err)
			}
			return nil
		})
	f.add(&options.Title, card.SettingTitle, "`TEXT`: the heading of the reports").ifSet()
}
