// Package conversation is the conversation that a call is part of. It needs no grant, and is for a policy's BeforeCall
// and AfterCall alone.
package conversation

import (
	"sandgate"
	"sandgate/internal/wit"
)

// EarlierCall is a call that has begun.
type EarlierCall struct {
	// Tool is the tool's id.
	Tool string
	// Arguments are as they were sent. They are nil if they have over 2 KiB, or are no longer kept.
	Arguments sandgate.Object
	Extra     sandgate.Object
}

// Source is what first brought a label.
type Source struct {
	// Description is for people, such as `mail__read {"id":7}` or `an attachment`.
	Description string
	// Call is nil if no call did.
	Call  *EarlierCall
	Extra sandgate.Object
}

// State is a conversation's id and labels.
type State struct {
	ID string
	// Untrusted is set once it has read text that a stranger may have written.
	Untrusted *Source
	// Private is set once it has read data that should not leave.
	Private *Source
	Extra   sandgate.Object
}

// Reach is what a call to a tool can do, by the operator's word or else by the tool's own.
type Reach struct {
	// HasEffect is false for a tool that only reads, for the agent's `remember`, and for a program that can only call
	// tools.
	HasEffect bool
	// Outward means that it sends its arguments out, even if it only reads.
	Outward bool
	// Destinations are the arguments that say where its effect goes. A dot leads into an object.
	Destinations []string
	Extra        sandgate.Object
}

// Current gives the conversation's id and labels.
func Current() (State, error) {
	s, err := wit.Try[struct {
		ID                 string
		Untrusted, Private *source
		Extra              *string
	}](nil, wit.ConversationCurrent)
	return State{s.ID, s.Untrusted.lift(), s.Private.lift(), wit.LiftExtra(s.Extra)}, err
}

// Words gives the text of the caller's last 50 messages, oldest first. No attachment, summary or model's text is among
// them.
func Words() ([]string, error) { return wit.Try[[]string](nil, wit.ConversationWords) }

// Calls gives the calls that have begun, oldest first: the last 100, and before those the last one of each other tool.
func Calls() ([]EarlierCall, error) {
	calls, err := wit.Try[[]earlierCall](nil, wit.ConversationCalls)
	return wit.Map(calls, func(c earlierCall) EarlierCall { return *c.lift() }), err
}

// FindUntrusted gives, for each text, the latest call whose untrusted result has it, in upper or lower case. It looks at
// the first 64 KiB of the last 50 such results, so nil is no proof. It takes at most 256 texts at a time.
func FindUntrusted(texts ...string) ([]*EarlierCall, error) {
	calls, err := wit.Try[[]*earlierCall](nil, wit.ConversationFindUntrusted, texts)
	return wit.Map(calls, (*earlierCall).lift), err
}

// CurrentReach gives that of the call which is being judged.
func CurrentReach() (Reach, error) {
	r, err := wit.Try[struct {
		HasEffect, Outward bool
		Destinations       []string
		Extra              *string
	}](nil, wit.ConversationCurrentReach)
	return Reach{r.HasEffect, r.Outward, r.Destinations, wit.LiftExtra(r.Extra)}, err
}

type earlierCall struct {
	Tool             string
	Arguments, Extra *string
}

type source struct {
	Description string
	Call        *earlierCall
	Extra       *string
}

func (c *earlierCall) lift() *EarlierCall {
	if c == nil {
		return nil
	}
	call := EarlierCall{Tool: c.Tool, Extra: wit.LiftExtra(c.Extra)}
	if c.Arguments != nil {
		call.Arguments = wit.LiftObject(*c.Arguments)
	}
	return &call
}

func (s *source) lift() *Source {
	if s == nil {
		return nil
	}
	return &Source{s.Description, s.Call.lift(), wit.LiftExtra(s.Extra)}
}
