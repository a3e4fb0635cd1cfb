// Package llm is the agent's language model, granted with `allow.llm`. Provider keys stay in the host.
package llm

import (
	"encoding/json"

	"sandgate"
	"sandgate/internal/abi"
	"sandgate/internal/wit"
)

// Prompt is what the model is given.
type Prompt struct {
	Instructions string
	Turns        []Turn
	Options      Options
}

// Options are passed on to the model where they are set.
type Options struct {
	Model       string   `json:"model,omitempty"`
	Temperature *float64 `json:"temperature,omitempty"`
	MaxTokens   int      `json:"max_tokens,omitempty"`
	// ResponseSchema can come from [sandgate.Schema].
	ResponseSchema json.RawMessage `json:"response_schema,omitempty"`
}

// Turn is a [User], [Answer] or [ToolResponse].
type Turn interface{ lower(*wit.Lowering) turn }

// User is the user's turn. Its content is taken as [sandgate.Content] says.
type User struct{ Content any }

// Answer is the model's turn. Put it among the next turns as it is: Extra has what the provider wants back.
type Answer struct {
	Text         string
	ToolRequests []ToolRequest
	Extra        sandgate.Object
}

// ToolRequest is a call that the model wants made.
type ToolRequest struct {
	ID        string
	Name      string
	Arguments sandgate.Object
	Extra     sandgate.Object
}

// ToolResponse is what came of the request with this id: an error, or else content.
type ToolResponse struct {
	ID      string
	Content any
	Err     error
}

// Text makes a prompt of one turn.
func Text(text string) Prompt { return Prompt{Turns: []Turn{User{text}}} }

// Complete is one model turn. The plugin runs any tool that the model requests.
func Complete(p Prompt, tools ...sandgate.Tool) (Answer, error) {
	var l wit.Lowering
	a, err := wit.Try[answer](&l, wit.LLMComplete, p.lower(&l), wit.Map(tools, l.Tool))
	requests := wit.Map(a.ToolRequests, func(r toolRequest) ToolRequest {
		return ToolRequest{r.ID, r.Name, wit.LiftObject(r.Arguments), wit.LiftExtra(r.Extra)}
	})
	return Answer{a.Text, requests, wit.LiftExtra(a.Extra)}, err
}

// Run is the whole loop: the host runs the named tools, if granted, until the model answers.
func Run(p Prompt, tools ...string) (sandgate.Content, error) {
	var l wit.Lowering
	return wit.TryContent(&l, wit.LLMRun, p.lower(&l), tools)
}

type prompt struct {
	Instructions *string
	Turns        []turn
	Options      *string
}

type turn struct {
	abi.Variant
	User      *wit.Content
	Assistant *answer
	Tool      *toolResponse
}

type answer struct {
	Text         string
	ToolRequests []toolRequest
	Extra        *string
}

type toolRequest struct {
	ID, Name, Arguments string
	Extra               *string
}

type toolResponse struct {
	ID      string
	Outcome wit.Result[wit.Content]
}

func (p Prompt) lower(l *wit.Lowering) prompt {
	turns := wit.Map(p.Turns, func(t Turn) turn { return t.lower(l) })
	return prompt{wit.Option(p.Instructions), turns, wit.Option(l.JSON(p.Options))}
}

func (u User) lower(l *wit.Lowering) turn {
	content := l.Content(u.Content)
	return turn{User: &content}
}

func (a Answer) lower(l *wit.Lowering) turn {
	requests := wit.Map(a.ToolRequests, func(r ToolRequest) toolRequest {
		return toolRequest{r.ID, r.Name, l.Object(r.Arguments), l.Extra(r.Extra)}
	})
	return turn{Assistant: &answer{a.Text, requests, l.Extra(a.Extra)}}
}

func (r ToolResponse) lower(l *wit.Lowering) turn {
	if r.Err != nil {
		return turn{Tool: &toolResponse{r.ID, wit.Result[wit.Content]{Err: wit.LowerError(r.Err)}}}
	}
	content := l.Content(r.Content)
	return turn{Tool: &toolResponse{r.ID, wit.Result[wit.Content]{OK: &content}}}
}
