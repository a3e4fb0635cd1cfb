package main

import (
	"fmt"
	"strings"

	"sandgate"
	"sandgate/policy"
	"sandgate/runtime"
)

// A policy has any of MapTools, BeforeCall and AfterCall.
func init() {
	policy.Register(policy.Hooks{BeforeCall: beforeCall})
}

type settings struct {
	Blocked []string `json:"blocked" default:"[\"password\"]"`
}

// beforeCall denies a call whose arguments mention a blocked word.
func beforeCall(entry policy.Entry, call sandgate.ToolCall) (policy.Verdict, error) {
	config, err := runtime.Config[settings]()
	if err != nil {
		return nil, err
	}
	arguments := strings.ToLower(call.Arguments.String())
	for _, word := range config.Blocked {
		if strings.Contains(arguments, strings.ToLower(word)) {
			return policy.Deny{Reason: fmt.Sprintf("The arguments of %s may not mention %s.", entry.ID, word)}, nil
		}
	}
	return nil, nil
}

// Go needs a main, but the gateway runs only init.
func main() {}
