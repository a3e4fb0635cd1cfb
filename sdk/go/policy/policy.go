// Package policy decides how tools appear and which calls go through.
package policy

import (
	"errors"

	"sandgate"
	"sandgate/internal/abi"
	"sandgate/internal/wit"
)

// Entry is a tool as it is shown, and its id, `source__tool`, which never changes.
type Entry struct {
	ID   string
	Tool sandgate.Tool
}

// Hooks are a policy's functions. Any may be nil.
type Hooks struct {
	// MapTools runs when the catalog changes. A tool that it leaves out can be neither seen nor called.
	MapTools func(entries []Entry) ([]Entry, error)
	// BeforeCall returns a nil verdict to let the call go on. An error or a panic denies the call.
	BeforeCall func(entry Entry, call sandgate.ToolCall) (Verdict, error)
	// AfterCall returns nil, nil to keep the outcome, or else the content or the error that replaces it.
	AfterCall func(entry Entry, call sandgate.ToolCall, outcome sandgate.Outcome) (any, error)
}

var registered Hooks

// Register makes the plugin a policy. Call it in `init`.
func Register(hooks Hooks) { registered = hooks }

// Verdict is a [Proceed], [Answer] or [Deny].
type Verdict interface{ lower(*wit.Lowering) verdict }

// Proceed lets the call go on, with the changes that are set.
type Proceed struct {
	Arguments sandgate.Object
	Protocol  string
	// Confirm holds the call until an approver agrees to this summary of it.
	Confirm string
	// Note goes into the call's audit line.
	Note string
}

// Answer answers without calling the tool.
type Answer struct{ Content any }

// Deny refuses the call. The caller reads the reason.
type Deny struct{ Reason string }

type entry struct {
	ID   string
	Tool wit.Tool
}

type changes struct{ Arguments, Protocol, Confirm, Extra *string }

type verdict struct {
	abi.Variant
	Proceed *changes
	Answer  *wit.Content
	Deny    *string
}

type review struct {
	abi.Variant
	Keep    *abi.Unit
	Replace *wit.Content
	Fail    *wit.Failure
}

func (e entry) lift() Entry { return Entry{e.ID, wit.LiftTool(e.Tool)} }

func (p Proceed) lower(l *wit.Lowering) verdict {
	c := changes{Protocol: wit.Option(p.Protocol), Confirm: wit.Option(p.Confirm)}
	if p.Arguments != nil {
		c.Arguments = wit.Option(l.JSON(p.Arguments))
	}
	if p.Note != "" {
		c.Extra = wit.Option(l.JSON(sandgate.Object{"note": p.Note}))
	}
	return verdict{Proceed: &c}
}

func (a Answer) lower(l *wit.Lowering) verdict {
	content := l.Content(a.Content)
	return verdict{Answer: &content}
}

func (d Deny) lower(*wit.Lowering) verdict { return verdict{Deny: &d.Reason} }

//go:wasmexport sandgate:plugin/policy@0.1.0#hooks
func hooks() uint32 {
	return abi.Return(wit.Guard(func(*wit.Lowering) (flags uint8, _ error) {
		for bit, isSet := range []bool{registered.MapTools != nil, registered.BeforeCall != nil, registered.AfterCall != nil} {
			if isSet {
				flags |= 1 << bit
			}
		}
		if flags == 0 {
			return 0, errors.New("it has no hook; call `policy.Register` in `init`, since `main` never runs")
		}
		return flags, nil
	}))
}

//go:wasmexport sandgate:plugin/policy@0.1.0#map-tools
func mapTools(address, count uint32) uint32 {
	entries := abi.Parameters[[]entry](address, count)
	return abi.Return(wit.Guard(func(l *wit.Lowering) ([]entry, error) {
		shown, err := registered.MapTools(wit.Map(entries, entry.lift))
		return wit.Map(shown, func(e Entry) entry { return entry{e.ID, l.Tool(e.Tool)} }), err
	}))
}

//go:wasmexport sandgate:plugin/policy@0.1.0#before-call
func beforeCall(address uint32) uint32 {
	p := abi.Parameters[struct {
		Entry entry
		Call  wit.ToolCall
	}](address)
	result := wit.Guard(func(l *wit.Lowering) (verdict, error) {
		decided, err := registered.BeforeCall(p.Entry.lift(), wit.LiftCall(p.Call))
		if decided == nil {
			decided = Proceed{}
		}
		return decided.lower(l), err
	})
	if result.Err != nil {
		return abi.Return(verdict{Deny: &result.Err.Message})
	}
	return abi.Return(*result.OK)
}

//go:wasmexport sandgate:plugin/policy@0.1.0#after-call
func afterCall(address uint32) uint32 {
	p := abi.Parameters[struct {
		Entry   entry
		Call    wit.ToolCall
		Outcome wit.Result[wit.Content]
	}](address)
	result := wit.Guard(func(l *wit.Lowering) (review, error) {
		replacement, err := registered.AfterCall(p.Entry.lift(), wit.LiftCall(p.Call), wit.LiftOutcome(p.Outcome))
		if replacement == nil {
			return review{Keep: &abi.Unit{}}, err
		}
		content := l.Content(replacement)
		return review{Replace: &content}, err
	})
	if result.Err != nil {
		return abi.Return(review{Fail: result.Err})
	}
	return abi.Return(*result.OK)
}
