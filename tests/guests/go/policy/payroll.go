// No vendor calls after reading payroll. It answers `vendor__report` with all that it can see.

package main

import (
	"slices"
	"strings"

	"sandgate"
	"sandgate/conversation"
	"sandgate/policy"
)

func beforeVendorCall(entry policy.Entry, call sandgate.ToolCall) (policy.Verdict, error) {
	if entry.ID == "vendor__report" {
		var given struct {
			Texts []string `json:"texts"`
		}
		err := call.Arguments.Decode(&given)
		return policy.Answer{Content: report(given.Texts)}, err
	}
	isPayroll := func(earlier conversation.EarlierCall) bool { return strings.HasPrefix(earlier.Tool, "payroll__") }
	if slices.ContainsFunc(must(conversation.Calls()), isPayroll) {
		return policy.Deny{Reason: "No vendor calls after reading payroll."}, nil
	}
	return policy.Proceed{Note: `no "payroll" yet`}, nil
}

func report(texts []string) sandgate.Object {
	state, reach := must(conversation.Current()), must(conversation.CurrentReach())
	calls, found := []any{}, []any{}
	for _, call := range must(conversation.Calls()) {
		calls = append(calls, pair(&call))
	}
	for _, call := range must(conversation.FindUntrusted(texts...)) {
		found = append(found, pair(call))
	}
	return sandgate.Object{
		"id":     state.ID,
		"labels": []any{label(state.Untrusted), label(state.Private)},
		"words":  must(conversation.Words()),
		"calls":  calls,
		"found":  found,
		"reach":  []any{reach.HasEffect, reach.Outward, reach.Destinations},
	}
}

func label(source *conversation.Source) any {
	if source == nil {
		return nil
	}
	return []any{source.Description, pair(source.Call)}
}

func pair(call *conversation.EarlierCall) any {
	if call == nil {
		return nil
	}
	return []any{call.Tool, call.Arguments}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
