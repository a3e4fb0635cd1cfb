// Package wit has the gateway's imports, the WIT types that several interfaces share, and their conversions.
//
// The order of fields and cases is that of the WIT.
package wit

import "sandgate/internal/abi"

type Tool struct {
	Name, Description, InputSchema string
	Extra                          *string
}

type ToolCall struct {
	Name, Arguments string
	Protocol, Extra *string
}

type Content struct {
	Parts    []Part
	Metadata *string
}

type Part struct {
	abi.Variant
	Text, Data *string
	File       *File
	Other      *string
}

type File struct {
	Name      *string
	MediaType string
	Source    FileSource
	Extra     *string
}

type FileSource struct {
	abi.Variant
	Bytes *[]byte
	URL   *string
}

type Reply struct {
	State                    uint8
	Content                  Content
	TaskID, ContextID, Extra *string
}

type Failure struct {
	Kind    uint8
	Message string
	Extra   *string
}

type Result[T any] struct {
	abi.Variant
	OK  *T
	Err *Failure
}
