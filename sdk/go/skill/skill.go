// Package skill offers functions as tools.
//
//	type Input struct {
//		Text string `json:"text" description:"The text to count."`
//	}
//
//	func init() {
//		skill.Add(skill.Tool{Name: "count_words", Description: "Counts words.", ReadOnly: true},
//			func(in Input) (int, error) { return len(strings.Fields(in.Text)), nil })
//	}
package skill

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"sandgate"
	"sandgate/internal/abi"
	"sandgate/internal/shape"
	"sandgate/internal/wit"
)

// Tool is what callers are told of a function.
type Tool struct {
	Name string
	// Description is read by the model when it chooses a tool.
	Description string
	// ReadOnly means that it changes nothing.
	ReadOnly bool
	// Idempotent means that calling it twice does no more than calling it once.
	Idempotent bool
}

type added struct {
	Tool
	// schema is a function because `init` runs before every call, and only `describe` needs it.
	schema func() (json.RawMessage, error)
	run    func(arguments string) (any, error)
}

var registry []added

// Add offers a function as a tool. Call it in `init`.
//
// In is a struct, which makes the schema as [sandgate.Schema] says. Out is taken as [sandgate.Content] says.
func Add[In, Out any](tool Tool, function func(In) (Out, error)) {
	schema := func() (json.RawMessage, error) {
		if !shape.IsObject[In]() {
			return nil, errors.New("the function must take a struct, with a field for each argument")
		}
		return shape.Schema[In]()
	}
	run := func(arguments string) (any, error) {
		var in In
		if err := shape.Unmarshal([]byte(arguments), &in); err != nil {
			return nil, sandgate.Fail(sandgate.Invalid, "The arguments of %s are wrong: %v.", tool.Name, err)
		}
		return function(in)
	}
	registry = append(registry, added{tool, schema, run})
}

func find(name string) int {
	return slices.IndexFunc(registry, func(each added) bool { return each.Name == name })
}

//go:wasmexport sandgate:plugin/skill@0.1.0#describe
func describe() uint32 {
	return abi.Return(wit.Guard(func(l *wit.Lowering) (tools []wit.Tool, _ error) {
		if len(registry) == 0 {
			return nil, errors.New("it has no tool; call `skill.Add` in `init`, since `main` never runs")
		}
		for i, each := range registry {
			if find(each.Name) != i {
				return nil, fmt.Errorf("two tools are named %s", each.Name)
			}
			schema, err := each.schema()
			if err != nil {
				return nil, fmt.Errorf("in the tool %s, %w", each.Name, err)
			}
			hints := sandgate.Object{"readOnlyHint": each.ReadOnly, "idempotentHint": each.ReadOnly || each.Idempotent}
			extra := l.Extra(sandgate.Object{"annotations": hints})
			tools = append(tools, wit.Tool{Name: each.Name, Description: each.Description, InputSchema: string(schema), Extra: extra})
		}
		return tools, nil
	}))
}

//go:wasmexport sandgate:plugin/skill@0.1.0#call
func call(name, nameSize, arguments, argumentsSize uint32) uint32 {
	p := abi.Parameters[struct{ Name, Arguments string }](name, nameSize, arguments, argumentsSize)
	return abi.Return(wit.Guard(func(l *wit.Lowering) (wit.Content, error) {
		i := find(p.Name)
		if i < 0 {
			return wit.Content{}, sandgate.Fail(sandgate.NotFound, "This plugin has no tool named %s.", p.Name)
		}
		out, err := registry[i].run(p.Arguments)
		return l.Content(out), err
	}))
}
