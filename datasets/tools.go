package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
)

// Call is an assistant's call of a tool.
type Call struct {
	// ID is made up if the file has none.
	ID, Name string
	// Arguments is a JSON object, as Python's json.dumps writes it.
	Arguments string
}

// parsed reads a value that may have been saved as a string.
func parsed(value any) any { return rows.Cell{Value: value}.Ordered() }

// itemsOf takes a list, one item alone, or nothing, any of which may have been saved as a string.
func itemsOf(value any) []any {
	switch value := parsed(value).(type) {
	case nil:
		return nil
	case []any:
		items := make([]any, len(value))
		for index, item := range value {
			items[index] = parsed(item)
		}
		return items
	case string:
		if slices.Contains([]string{"", "null", "None"}, strings.TrimSpace(value)) {
			return nil
		}
		return []any{value}
	case *rows.Members: // of which a column of fixed type may have kept only the keys
		if !slices.ContainsFunc(value.Keys(), func(key string) bool { return value.Get(key) != nil }) {
			return nil
		}
		return []any{value}
	default:
		return []any{value}
	}
}

// callsOf reads OpenAI's calls, or bare ones of the form {"name", "arguments"}.
func callsOf(value any) (calls []Call, err error) {
	for index, item := range itemsOf(value) {
		call, err := callOf(item)
		if err != nil {
			return nil, fmt.Errorf("tool call %d: %w", index+1, err)
		}
		calls = append(calls, call)
	}
	return calls, nil
}

func callOf(value any) (Call, error) {
	object, _ := rows.Object(value)
	fields := rows.Fields{Row: object}
	call := Call{ID: cmp.Or(fields.Text("call_id"), fields.Text("id"))}
	nested, _ := object.Get("function")
	if function, isNested := rows.Object(parsed(nested.Value)); isNested {
		fields.Row = function
	}
	call.Name = fields.Text("name")
	if call.Name == "" {
		return Call{}, fmt.Errorf(`needs "name" and "arguments", but is %s`, rows.Show(value))
	}
	given, _ := fields.Get("arguments", "parameters", "args", "input")
	switch arguments := given.Ordered(); {
	case given.Empty() || arguments == "null":
		call.Arguments = "{}"
	case isObject(arguments):
		call.Arguments = rows.JSON(arguments)
	default:
		fields.Fail(fmt.Errorf("%q must be a JSON object, but is %s; mend it or remove the chat",
			given.Column, rows.Show(given.Value)))
	}
	return call, cmp.Or(fields.Err, given.Err)
}

func isObject(value any) bool {
	_, is := rows.Object(value)
	return is
}

// callingMessage reads the content of ShareGPT's function_call: the calls, after any reasoning between its tags.
func callingMessage(content any) (message Message, err error) {
	const closing = "</think>"
	message.Role = "assistant"
	if text, isText := content.(string); isText && strings.HasPrefix(strings.TrimSpace(text), "<think>") {
		if reasoning, rest, closed := strings.Cut(text, closing); closed {
			content = strings.TrimSpace(rest)
			message.Reasoning = strings.TrimSpace(strings.Replace(reasoning, "<think>", "", 1))
		}
	}
	message.Calls, err = callsOf(content)
	if err == nil && message.Calls == nil {
		err = errors.New("it is a tool call, but its content is empty")
	}
	return message, err
}

var partTypes = []string{"text", "input_text", "output_text", "image", "image_url", "input_image"}

// isData reports whether a tool's result is a value of its own, and not a text or a list of the parts of one.
func isData(content any) bool {
	list, isList := content.([]any)
	if !isList {
		_, isText := content.(string)
		return !isText && content != nil
	}
	return len(list) == 0 || slices.ContainsFunc(list, func(item any) bool {
		part, _ := rows.Object(item)
		cell, _ := part.Get("type")
		kind, _ := cell.Value.(string)
		return !slices.Contains(partTypes, kind)
	})
}

// linkResults gives every call an id, and every result the id and the name of its call, since templates differ in
// which they ask for. A result answers the open call with its id, else with its name, else the first.
func linkResults(messages []Message) {
	var open []Call
	count := 0
	for index := range messages {
		message := &messages[index]
		for at := range message.Calls {
			count++
			message.Calls[at].ID = cmp.Or(message.Calls[at].ID, fmt.Sprintf("call%05d", count))
		}
		if message.Calls != nil {
			open = slices.Clone(message.Calls)
		}
		if message.Role != "tool" || len(open) == 0 {
			continue
		}
		at := slices.IndexFunc(open, func(call Call) bool { return call.ID == message.CallID })
		if at < 0 {
			at = max(slices.IndexFunc(open, func(call Call) bool { return call.Name == message.Name }), 0)
		}
		message.CallID, message.Name = open[at].ID, cmp.Or(message.Name, open[at].Name)
		open = slices.Delete(open, at, at+1)
	}
}

// toolItems returns the definitions in a row, unchecked.
func toolItems(row rows.Row) (items []any, err error) {
	for _, column := range []string{"tools", "functions"} {
		if cell, _ := row.Get(column); len(items) == 0 && err == nil {
			items, err = itemsOf(cell.Value), cell.Err
		}
	}
	return items, err
}

// arePadded recognises definitions that have been through Arrow, which gives each the parameters of all others, as
// nulls. No schema is null otherwise.
func arePadded(tools []any) bool {
	return slices.ContainsFunc(tools, func(tool any) bool {
		for _, key := range []string{"function", "parameters", "properties"} {
			if object, isObject := tool.(*rows.Members); isObject && object.Get(key) != nil {
				tool = object.Get(key)
			} else if key != "function" {
				return false
			}
		}
		properties, isObject := tool.(*rows.Members)
		return isObject && slices.ContainsFunc(properties.Keys(), func(key string) bool {
			return properties.Get(key) == nil
		})
	})
}

// definitionsOf returns each tool as JSON of the form {"type": "function", "function": {...}}.
func definitionsOf(tools []any) (definitions []string, err error) {
	for index, tool := range tools {
		definition, err := definitionOf(tool)
		if err != nil {
			return nil, fmt.Errorf("tool %d: %w", index+1, err)
		}
		definitions = append(definitions, rows.JSON(definition))
	}
	return definitions, nil
}

func definitionOf(value any) (*rows.Members, error) {
	tool, isObject := value.(*rows.Members)
	if !isObject {
		tool = rows.NewMembers()
	}
	kind, _ := tool.Get("type").(string)
	if kind != "" && kind != "function" {
		return nil, fmt.Errorf("its type is %s, and chat templates know only functions; remove it", rows.Show(kind))
	}
	function, isNested := parsed(tool.Get("function")).(*rows.Members)
	if !isNested {
		function = bareFunction(tool)
	}
	if name, _ := function.Get("name").(string); name == "" {
		return nil, fmt.Errorf(`needs a "name", but is %s; mend it, or remove the column`, rows.Show(value))
	}
	// Files whose columns have fixed types keep the schema in a string.
	if parameters := parsed(function.Get("parameters")); parameters != nil {
		function.Set("parameters", parameters)
	}
	if !isNested || kind == "" {
		tool = rows.NewMembers()
		tool.Set("type", "function")
	}
	tool.Set("function", function)
	return tool, nil
}

// bareFunction reads a definition that has no wrapper, in the manner of ShareGPT, OpenAI's Responses or Anthropic.
func bareFunction(tool *rows.Members) *rows.Members {
	function := rows.NewMembers()
	for _, key := range tool.Keys() {
		switch key {
		case "type":
		case "input_schema":
			function.Set("parameters", tool.Get(key))
		default:
			function.Set(key, tool.Get(key))
		}
	}
	return function
}
