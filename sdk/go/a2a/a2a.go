// Package a2a has the A2A agents that the plugin was granted with `allow.upstreams`, in whichever version they speak.
package a2a

import (
	"sandgate"
	"sandgate/internal/wit"
)

// Message is what an agent is sent.
type Message struct {
	// Content is taken as [sandgate.Content] says.
	Content any
	// TaskID is the task whose question this answers.
	TaskID string
	// ContextID is by default the conversation that belongs to the current call.
	ContextID string
}

type message struct {
	Content                  wit.Content
	TaskID, ContextID, Extra *string
}

// Card gives the agent's card, in its A2A 1.0 form.
func Card(upstream string) (sandgate.Object, error) {
	card, err := wit.Try[string](nil, wit.A2ACard, upstream)
	return wit.LiftObject(card), err
}

// Send waits until the agent's task ends or needs input.
func Send(upstream string, m Message) (sandgate.Reply, error) { return send(wit.A2ASend, upstream, m) }

// Start returns as soon as the agent has accepted the task.
func Start(upstream string, m Message) (sandgate.Reply, error) {
	return send(wit.A2AStart, upstream, m)
}

// GetTask gives the task as it is now.
func GetTask(upstream, taskID string) (sandgate.Reply, error) {
	return lift(wit.Try[wit.Reply](nil, wit.A2AGetTask, upstream, taskID))
}

// CancelTask asks the agent to stop the task.
func CancelTask(upstream, taskID string) (sandgate.Reply, error) {
	return lift(wit.Try[wit.Reply](nil, wit.A2ACancelTask, upstream, taskID))
}

func send(function any, upstream string, m Message) (sandgate.Reply, error) {
	var l wit.Lowering
	lowered := message{l.Content(m.Content), wit.Option(m.TaskID), wit.Option(m.ContextID), nil}
	return lift(wit.Try[wit.Reply](&l, function, upstream, lowered))
}

func lift(reply wit.Reply, err error) (sandgate.Reply, error) {
	if err != nil {
		return sandgate.Reply{}, err
	}
	return wit.LiftReply(reply), nil
}
