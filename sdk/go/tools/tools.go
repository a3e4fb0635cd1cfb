// Package tools has every tool that the plugin was granted with `allow.tools`, whatever protocol is behind it.
package tools

import (
	"slices"

	"sandgate"
	"sandgate/internal/abi"
	"sandgate/internal/wit"
)

// List is empty when nothing was granted.
func List() []sandgate.Tool {
	return wit.Map(abi.Call[[]wit.Tool](wit.ToolsListTools), wit.LiftTool)
}

// Call calls a tool through the gateway's policies. The arguments are a struct, a map or nil.
func Call(name string, arguments any) (sandgate.Content, error) {
	var l wit.Lowering
	return wit.TryContent(&l, wit.ToolsCall, wit.ToolCall{Name: name, Arguments: l.Object(arguments)})
}

// Do is [Call] for a call that names its protocol, or that a policy was given.
func Do(call sandgate.ToolCall) (sandgate.Content, error) {
	var l wit.Lowering
	return wit.TryContent(&l, wit.ToolsCall, l.Call(call))
}

// CallAll runs the calls concurrently, which goroutines would not, and gives their outcomes in order.
func CallAll(calls ...sandgate.ToolCall) []sandgate.Outcome {
	var l wit.Lowering
	lowered := wit.Map(calls, l.Call)
	if !abi.Hosted {
		l.Err = wit.ErrNoHost()
	}
	if l.Err != nil {
		return slices.Repeat([]sandgate.Outcome{{Err: l.Err}}, len(calls))
	}
	return wit.Map(abi.Call[[]wit.Result[wit.Content]](wit.ToolsCallAll, lowered), wit.LiftOutcome)
}
