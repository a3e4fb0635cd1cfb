// Package sandgate has the values that every part of the SDK shares.
//
// A plugin is a main package that imports one of [sandgate/skill], [sandgate/policy] and [sandgate/translator], and
// registers its functions there in `init`. Its `main` never runs, and each call starts the program afresh.
//
// The other packages call the host, and return a [*Failure] when it refuses. Under `go test` there is no host: those
// calls fail as [Unavailable], the config is empty, and logs and progress go nowhere.
//
// No integer is rounded. A number in an `any` is a [json.Number], and decoding fails if a type cannot hold an integer.
package sandgate

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sandgate/internal/shape"
)

// Object is a JSON object.
type Object map[string]any

// Decode fills what `into` points to, as [json.Unmarshal] would.
func (o Object) Decode(into any) error { return shape.Convert(o, into) }

// String gives the object as JSON, or nothing if it has no JSON form.
func (o Object) String() string {
	text, _ := shape.Marshal(o)
	return string(text)
}

// Part is a [Text], [Data], [File] or [Other].
type Part interface{ isPart() }

// Text is a part that holds text.
type Text string

// Data is a part that holds a JSON value.
type Data struct{ Value any }

// File is a part that holds a file: its URL, or else its bytes.
type File struct {
	Name string
	// MediaType is application/octet-stream if empty.
	MediaType string
	Bytes     []byte
	URL       string
	Extra     Object
}

// Other is an MCP content block that no other part can hold.
type Other struct{ Value any }

func (Text) isPart()  {}
func (Data) isPart()  {}
func (File) isPart()  {}
func (Other) isPart() {}

// Content is a message or a result.
//
// Where the SDK takes content as `any`, it also takes a string, a part, a slice of parts, nil for no parts, or any
// other value as one data part.
type Content struct {
	Parts    []Part
	Metadata Object
}

// Text gives the text parts, one a line.
func (c Content) Text() string {
	var lines []string
	for _, part := range c.Parts {
		if text, ok := part.(Text); ok {
			lines = append(lines, string(text))
		}
	}
	return strings.Join(lines, "\n")
}

// Decode fills what `into` points to from the first data part.
func (c Content) Decode(into any) error {
	for _, part := range c.Parts {
		if data, ok := part.(Data); ok {
			return shape.Convert(data.Value, into)
		}
	}
	return errors.New("the content has no data part")
}

// Tool is something that can be called by name.
type Tool struct {
	Name        string
	Description string
	// InputSchema admits any object if empty. [Schema] makes one.
	InputSchema json.RawMessage
	// Extra has further MCP fields, such as `annotations`.
	Extra Object
}

// ReadOnly is whether the tool claims to change nothing.
func (t Tool) ReadOnly() bool {
	var extra struct{ Annotations struct{ ReadOnlyHint bool } }
	return t.Extra.Decode(&extra) == nil && extra.Annotations.ReadOnlyHint
}

// Schema gives the JSON Schema of T, and panics if T has no JSON form.
//
// A struct's fields are named as [encoding/json] names them. Each is required, unless it is a pointer or has
// `omitempty`, `omitzero` or a default. These tags become the keywords of the same name: description, default,
// enum (separated by commas), format, pattern, minimum, maximum, minLength, maxLength, minItems and maxItems.
func Schema[T any]() json.RawMessage {
	schema, err := shape.Schema[T]()
	if err != nil {
		panic(err)
	}
	return schema
}

// ToolCall is a tool's name and arguments.
type ToolCall struct {
	Name      string
	Arguments Object
	// Protocol chooses among those of an upstream that speaks several: mcp, a2a or rest.
	Protocol string
	Extra    Object
}

// Outcome is what came of a call: an error, or else content.
type Outcome struct {
	Content Content
	Err     error
}

// Reply is what an A2A agent answered. When input is required, its content is the question.
type Reply struct {
	State     TaskState
	Content   Content
	TaskID    string
	ContextID string
	Extra     Object
}

// TaskState is the state of an A2A task.
type TaskState string

const (
	StateWorking       TaskState = "working"
	StateInputRequired TaskState = "input-required"
	StateAuthRequired  TaskState = "auth-required"
	StateCompleted     TaskState = "completed"
	StateCanceled      TaskState = "canceled"
	StateFailed        TaskState = "failed"
	StateRejected      TaskState = "rejected"
)

// Failure is the host's error, and how a plugin fails with a kind of its own choice.
type Failure struct {
	Kind Kind
	// Message is a sentence that a person or a model can act on.
	Message string
	// Extra has details, such as `retryAfter`.
	Extra Object
}

func (f *Failure) Error() string { return f.Message }

// Kind is the kind of a failure.
type Kind string

const (
	Invalid     Kind = "invalid"
	Denied      Kind = "denied"
	NotFound    Kind = "not-found"
	Unavailable Kind = "unavailable"
	Timeout     Kind = "timeout"
	OverLimit   Kind = "over-limit"
	Canceled    Kind = "canceled"
	// InputRequired means that the tool needs an answer, and nobody can be asked.
	InputRequired Kind = "input-required"
	// OutcomeUnknown means that the call may have taken effect. Find out before repeating it.
	OutcomeUnknown Kind = "outcome-unknown"
	Failed         Kind = "failed"
)

// Fail makes a failure, with a message as [fmt.Sprintf] formats it.
func Fail(kind Kind, format string, values ...any) error {
	return &Failure{Kind: kind, Message: fmt.Sprintf(format, values...)}
}

// KindOf gives the kind of the failure that err is or wraps. Any other error is [Failed], and nil has no kind.
func KindOf(err error) Kind {
	var failure *Failure
	switch {
	case err == nil:
		return ""
	case errors.As(err, &failure):
		return failure.Kind
	default:
		return Failed
	}
}
