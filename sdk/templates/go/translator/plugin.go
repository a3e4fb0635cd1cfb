package main

import (
	"cmp"

	"sandgate"
	"sandgate/translator"
)

// A translator makes an A2A agent callable as tools. Add ResultFor to change what comes back.
func init() {
	translator.Register(translator.Hooks{ToolsFor: toolsFor, MessageFor: messageFor})
}

type askInput struct {
	Question string `json:"question"`
}

// toolsFor offers the whole agent as one tool.
func toolsFor(agent translator.Agent) ([]sandgate.Tool, error) {
	description, _ := agent.Card["description"].(string)
	description = cmp.Or(description, "Asks "+agent.Name+".")
	return []sandgate.Tool{{Name: "ask", Description: description, InputSchema: sandgate.Schema[askInput]()}}, nil
}

// messageFor words the call as a message.
func messageFor(agent translator.Agent, tool sandgate.Tool, call sandgate.ToolCall) (any, error) {
	var in askInput
	if err := call.Arguments.Decode(&in); err != nil {
		return nil, err
	}
	return "Answer briefly: " + in.Question, nil
}

// Go needs a main, but the gateway runs only init.
func main() {}
