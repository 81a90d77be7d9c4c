package comparison

import "github.com/moeval/moeval/internal/results/table"

// Tables lays the comparison out, section by section, each one's main table first.
func (c Comparison) Tables() []table.Table {
	var tables []table.Table
	for _, group := range c.Groups {
		tables = append(tables, table.Of("ranking", group.Title, "", group.Entries,
			table.Field[Entry]{Column: table.Column{Title: "run"}, Cell: func(e Entry) table.Cell { return table.Text(e.Name) }}))
	}
	return tables
}
