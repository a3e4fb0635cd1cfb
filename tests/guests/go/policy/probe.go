// Has every hook and verdict. The test puts `probe` around the template's hooks.

package main

import (
	"errors"
	"slices"
	"strings"

	"sandgate"
	"sandgate/policy"
)

func probe(template policy.Hooks) policy.Hooks {
	before := func(entry policy.Entry, call sandgate.ToolCall) (policy.Verdict, error) {
		if strings.HasPrefix(entry.ID, "vendor__") {
			return beforeVendorCall(entry, call)
		}
		switch call.Arguments["text"] {
		case "change":
			call.Arguments["text"] = entry.ID
			return policy.Proceed{Arguments: call.Arguments}, nil
		case "hold":
			return policy.Proceed{Confirm: "Let it echo?"}, nil
		case "answer":
			return policy.Answer{Content: sandgate.Object{"readOnly": entry.Tool.ReadOnly()}}, nil
		case "error":
			return policy.Proceed{}, errors.New("the list is lost")
		case "panic":
			panic("the oven is cold")
		}
		return template.BeforeCall(entry, call)
	}
	return policy.Hooks{MapTools: mapTools, BeforeCall: before, AfterCall: afterCall}
}

func mapTools(entries []policy.Entry) ([]policy.Entry, error) {
	for i := range entries {
		entries[i].Tool.Description += " Watched."
	}
	return slices.DeleteFunc(entries, func(entry policy.Entry) bool { return entry.ID == "sdk__crash" }), nil
}

func afterCall(_ policy.Entry, call sandgate.ToolCall, outcome sandgate.Outcome) (any, error) {
	switch {
	case sandgate.KindOf(outcome.Err) == sandgate.NotFound:
		return "Instead of: " + outcome.Err.Error(), nil
	case outcome.Content.Text() == "fail":
		return nil, &sandgate.Failure{Kind: sandgate.OverLimit, Message: "Too much.", Extra: sandgate.Object{"retryAfter": 7}}
	case outcome.Content.Text() == "panic later":
		panic("the oven is cold")
	case call.Name == "sdk__use_numbers", call.Name == "sdk__use_task":
		return outcome.Content, nil
	}
	return nil, nil
}
