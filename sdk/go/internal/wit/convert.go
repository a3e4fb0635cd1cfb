package wit

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"time"

	"sandgate"
	"sandgate/internal/shape"
)

var kinds = []sandgate.Kind{
	sandgate.Invalid, sandgate.Denied, sandgate.NotFound, sandgate.Unavailable, sandgate.Timeout,
	sandgate.OverLimit, sandgate.Canceled, sandgate.InputRequired, sandgate.OutcomeUnknown, sandgate.Failed,
}

var states = []sandgate.TaskState{
	sandgate.StateWorking, sandgate.StateInputRequired, sandgate.StateAuthRequired, sandgate.StateCompleted,
	sandgate.StateCanceled, sandgate.StateFailed, sandgate.StateRejected,
}

// Map converts each item.
func Map[A, B any](items []A, convert func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Option takes the empty text for none.
func Option(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// Text gives the empty text for none.
func Text(option *string) string {
	if option == nil {
		return ""
	}
	return *option
}

// Millis rounds up, and takes no time for none.
func Millis(duration time.Duration) *uint64 {
	if duration <= 0 {
		return nil
	}
	millis := uint64((duration-1)/time.Millisecond + 1)
	return &millis
}

// LiftJSON reads JSON from the host, which is well formed.
func LiftJSON(text string) (value any) {
	_ = shape.Parse([]byte(text), &value)
	return value
}

// LiftObject never gives nil, so that its result can be written to.
func LiftObject(text string) sandgate.Object {
	if text != "" {
		if object, ok := LiftJSON(text).(map[string]any); ok {
			return object
		}
	}
	return sandgate.Object{}
}

func LiftExtra(option *string) sandgate.Object { return LiftObject(Text(option)) }

func LiftTool(t Tool) sandgate.Tool {
	return sandgate.Tool{Name: t.Name, Description: t.Description, InputSchema: []byte(t.InputSchema), Extra: LiftExtra(t.Extra)}
}

func LiftCall(c ToolCall) sandgate.ToolCall {
	return sandgate.ToolCall{Name: c.Name, Arguments: LiftObject(c.Arguments), Protocol: Text(c.Protocol), Extra: LiftExtra(c.Extra)}
}

func LiftContent(c Content) sandgate.Content {
	return sandgate.Content{Parts: Map(c.Parts, liftPart), Metadata: LiftExtra(c.Metadata)}
}

func liftPart(p Part) sandgate.Part {
	switch {
	case p.Text != nil:
		return sandgate.Text(*p.Text)
	case p.Data != nil:
		return sandgate.Data{Value: LiftJSON(*p.Data)}
	case p.Other != nil:
		return sandgate.Other{Value: LiftJSON(*p.Other)}
	}
	f := p.File
	file := sandgate.File{Name: Text(f.Name), MediaType: f.MediaType, URL: Text(f.Source.URL), Extra: LiftExtra(f.Extra)}
	if f.Source.Bytes != nil {
		file.Bytes = *f.Source.Bytes
	}
	return file
}

func LiftReply(r Reply) sandgate.Reply {
	return sandgate.Reply{
		State:     states[r.State],
		Content:   LiftContent(r.Content),
		TaskID:    Text(r.TaskID),
		ContextID: Text(r.ContextID),
		Extra:     LiftExtra(r.Extra),
	}
}

func LiftOutcome(r Result[Content]) sandgate.Outcome {
	if r.Err != nil {
		return sandgate.Outcome{Err: liftFailure(*r.Err)}
	}
	return sandgate.Outcome{Content: LiftContent(*r.OK)}
}

func liftFailure(f Failure) error {
	return &sandgate.Failure{Kind: kinds[f.Kind], Message: f.Message, Extra: LiftExtra(f.Extra)}
}

// LowerError keeps the kind and the details of a failure that err wraps.
func LowerError(err error) *Failure {
	failure := &sandgate.Failure{}
	errors.As(err, &failure)
	kind := slices.Index(kinds, failure.Kind)
	if kind < 0 {
		kind = slices.Index(kinds, sandgate.Failed)
	}
	return &Failure{uint8(kind), err.Error(), new(Lowering).Extra(failure.Extra)}
}

// Lowering converts values for the host, and remembers the first that has no JSON form.
type Lowering struct{ Err error }

func (l *Lowering) JSON(value any) string {
	text, err := shape.Marshal(value)
	l.Err = cmp.Or(l.Err, err)
	return string(text)
}

// Object takes nil for the empty object.
func (l *Lowering) Object(value any) string {
	if text := l.JSON(value); text != "null" {
		return text
	}
	return "{}"
}

func (l *Lowering) Extra(object sandgate.Object) *string {
	if len(object) == 0 {
		return nil
	}
	return Option(l.JSON(object))
}

func (l *Lowering) Tool(t sandgate.Tool) Tool {
	schema := `{"type":"object"}`
	if len(t.InputSchema) > 0 {
		schema = l.JSON(t.InputSchema)
	}
	return Tool{t.Name, t.Description, schema, l.Extra(t.Extra)}
}

func (l *Lowering) Call(c sandgate.ToolCall) ToolCall {
	return ToolCall{c.Name, l.Object(c.Arguments), Option(c.Protocol), l.Extra(c.Extra)}
}

func (l *Lowering) Content(value any) Content {
	switch value := value.(type) {
	case nil:
		return Content{}
	case sandgate.Content:
		return Content{Map(value.Parts, l.part), l.Extra(value.Metadata)}
	case []sandgate.Part:
		return Content{Parts: Map(value, l.part)}
	case string:
		return Content{Parts: []Part{{Text: &value}}}
	case *sandgate.Content, *string:
		return l.Content(pointee(value))
	case sandgate.Part:
		return Content{Parts: []Part{l.part(value)}}
	case error:
		// As data, most errors would be a successful {}.
		l.Err = cmp.Or(l.Err, value)
		return Content{}
	default:
		return l.Content(sandgate.Data{Value: value})
	}
}

func (l *Lowering) part(part sandgate.Part) Part {
	switch part := pointee(part).(type) {
	case sandgate.Text:
		return Part{Text: (*string)(&part)}
	case sandgate.Data:
		return Part{Data: Option(l.JSON(part.Value))}
	case sandgate.Other:
		return Part{Other: Option(l.JSON(part.Value))}
	case sandgate.File:
		source := FileSource{URL: Option(part.URL)}
		if source.URL == nil {
			source.Bytes = &part.Bytes
		}
		mediaType := cmp.Or(part.MediaType, "application/octet-stream")
		return Part{File: &File{Option(part.Name), mediaType, source, l.Extra(part.Extra)}}
	}
	l.Err = cmp.Or(l.Err, errors.New("a part must be a Text, Data, File or Other"))
	return Part{}
}

func pointee(value any) any {
	if v := reflect.Indirect(reflect.ValueOf(value)); v.IsValid() {
		return v.Interface()
	}
	return nil
}
