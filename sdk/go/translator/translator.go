// Package translator makes an A2A agent callable as tools.
package translator

import (
	"errors"

	"sandgate"
	"sandgate/internal/abi"
	"sandgate/internal/wit"
)

// Agent is an upstream's name, and its card in the A2A 1.0 form.
type Agent struct {
	Name string
	Card sandgate.Object
}

// Hooks are a translator's functions. The last two return content.
type Hooks struct {
	// ToolsFor gives the tools that stand for the agent.
	ToolsFor func(agent Agent) ([]sandgate.Tool, error)
	// MessageFor words a call as a message.
	MessageFor func(agent Agent, tool sandgate.Tool, call sandgate.ToolCall) (any, error)
	// ResultFor reads a completed task. If it is nil, the result is the reply's content.
	ResultFor func(call sandgate.ToolCall, reply sandgate.Reply) (any, error)
}

var registered Hooks

// Register makes the plugin a translator. Call it in `init`.
func Register(hooks Hooks) { registered = hooks }

type agent struct{ Name, Card string }

func (a agent) lift() Agent { return Agent{a.Name, wit.LiftObject(a.Card)} }

//go:wasmexport sandgate:plugin/translator@0.1.0#tools-for
func toolsFor(name, nameSize, card, cardSize uint32) uint32 {
	upstream := abi.Parameters[agent](name, nameSize, card, cardSize)
	return abi.Return(wit.Guard(func(l *wit.Lowering) ([]wit.Tool, error) {
		if registered.ToolsFor == nil || registered.MessageFor == nil {
			return nil, errors.New("it must call `translator.Register` in `init`, with both ToolsFor and MessageFor")
		}
		tools, err := registered.ToolsFor(upstream.lift())
		return wit.Map(tools, l.Tool), err
	}))
}

//go:wasmexport sandgate:plugin/translator@0.1.0#message-for
func messageFor(address uint32) uint32 {
	p := abi.Parameters[struct {
		Agent agent
		Tool  wit.Tool
		Call  wit.ToolCall
	}](address)
	return abi.Return(wit.Guard(func(l *wit.Lowering) (wit.Content, error) {
		message, err := registered.MessageFor(p.Agent.lift(), wit.LiftTool(p.Tool), wit.LiftCall(p.Call))
		return l.Content(message), err
	}))
}

//go:wasmexport sandgate:plugin/translator@0.1.0#result-for
func resultFor(address uint32) uint32 {
	p := abi.Parameters[struct {
		Call  wit.ToolCall
		Reply wit.Reply
	}](address)
	return abi.Return(wit.Guard(func(l *wit.Lowering) (wit.Content, error) {
		if registered.ResultFor == nil {
			return p.Reply.Content, nil
		}
		result, err := registered.ResultFor(wit.LiftCall(p.Call), wit.LiftReply(p.Reply))
		return l.Content(result), err
	}))
}
