// Reads replies too, if the config says so. The test puts `probe` around the template's hooks.

package main

import (
	"sandgate"
	"sandgate/runtime"
	"sandgate/translator"
)

func probe(template translator.Hooks) translator.Hooks {
	if config, _ := runtime.Config[struct{ Reads bool }](); config.Reads {
		template.ResultFor = func(call sandgate.ToolCall, reply sandgate.Reply) (any, error) {
			return []any{call.Arguments["question"], reply.State, reply.Content.Text()}, nil
		}
	}
	return template
}
