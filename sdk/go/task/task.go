// Package task is the call in progress and whoever made it. It needs no grant.
package task

import (
	"time"

	"sandgate"
	"sandgate/internal/abi"
	"sandgate/internal/shape"
	"sandgate/internal/wit"
)

// Caller is who made the outermost call.
type Caller struct {
	// ID is the authenticated name, or `anonymous`.
	ID string
	// Scope is what to key per-caller data by. It differs between anonymous callers.
	Scope string
	Roles []string
	// AgentID is only a claim.
	AgentID string
	Extra   sandgate.Object
}

// Origin is the A2A message that started the call.
type Origin struct {
	TaskID    string
	ContextID string
	MessageID string
	Content   sandgate.Content
	Extra     sandgate.Object
}

// CurrentCaller gives the caller.
func CurrentCaller() Caller {
	c := abi.Call[struct {
		ID, Scope      string
		Roles          []string
		AgentID, Extra *string
	}](wit.TaskCurrentCaller)
	return Caller{c.ID, c.Scope, c.Roles, wit.Text(c.AgentID), wit.LiftExtra(c.Extra)}
}

// CurrentOrigin is nil when the call is not part of a task.
func CurrentOrigin() *Origin {
	o := abi.Call[*struct {
		TaskID, ContextID, MessageID string
		Content                      wit.Content
		Extra                        *string
	}](wit.TaskCurrentOrigin)
	if o == nil {
		return nil
	}
	return &Origin{o.TaskID, o.ContextID, o.MessageID, wit.LiftContent(o.Content), wit.LiftExtra(o.Extra)}
}

// Progress tells the caller how it is going.
func Progress(text string) { abi.Call[abi.Unit](wit.TaskProgress, text) }

// Emit streams a piece of the result. The whole result is these pieces, then what the tool returns.
func Emit(content any) error {
	var l wit.Lowering
	for _, part := range l.Content(content).Parts {
		if _, err := wit.Try[abi.Unit](&l, wit.TaskEmit, part); err != nil {
			return err
		}
	}
	return l.Err
}

// Ask asks the caller and returns the answer, however much later. A refusal is [sandgate.Denied].
//
// T is string for text, [sandgate.Content] for the message as it came, or any type that has a [sandgate.Schema].
func Ask[T any](question any) (T, error) { return AskWithin[T](question, 0) }

// AskWithin is [Ask] with a timeout.
func AskWithin[T any](question any, timeout time.Duration) (answer T, err error) {
	var content sandgate.Content
	switch into := any(&answer).(type) {
	case *string:
		content, err = ask(question, nil, timeout)
		*into = content.Text()
	case *sandgate.Content:
		*into, err = ask(question, nil, timeout)
	default:
		var schema []byte
		if schema, err = shape.Schema[T](); err != nil {
			return answer, err
		}
		if content, err = ask(question, schema, timeout); err != nil {
			return answer, err
		}
		if err = content.Decode(into); err != nil {
			err = sandgate.Fail(sandgate.Invalid, "The answer is wrong: %v.", err)
		}
	}
	return answer, err
}

func ask(question any, schema []byte, timeout time.Duration) (sandgate.Content, error) {
	var l wit.Lowering
	return wit.TryContent(&l, wit.TaskAsk, struct {
		Parts   []wit.Part
		Schema  *string
		Timeout *uint64
		Extra   *string
	}{l.Content(question).Parts, wit.Option(string(schema)), wit.Millis(timeout), nil})
}

// Sleep waits without using the plugin's CPU time. Unlike [time.Sleep], it is not slept again when a skill resumes.
func Sleep(duration time.Duration) (err error) {
	if millis := wit.Millis(duration); millis != nil {
		_, err = wit.Try[abi.Unit](nil, wit.TaskSleep, *millis)
	}
	return err
}
