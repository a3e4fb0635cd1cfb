// Package mcp has the MCP servers that the plugin was granted with `allow.upstreams`.
package mcp

import (
	"sandgate"
	"sandgate/internal/wit"
)

// ListTools gives the server's tools, under its own names.
func ListTools(upstream string) ([]sandgate.Tool, error) {
	tools, err := wit.Try[[]wit.Tool](nil, wit.MCPListTools, upstream)
	return wit.Map(tools, wit.LiftTool), err
}

// CallTool needs `allow.tools` too. The arguments are a struct, a map or nil.
func CallTool(upstream, name string, arguments any) (sandgate.Content, error) {
	var l wit.Lowering
	return wit.TryContent(&l, wit.MCPCallTool, upstream, name, l.Object(arguments))
}

// ListResources gives MCP resource descriptions, each with its `uri` and `name`.
func ListResources(upstream string) ([]sandgate.Object, error) {
	resources, err := wit.Try[[]string](nil, wit.MCPListResources, upstream)
	return wit.Map(resources, wit.LiftObject), err
}

// ReadResource gives the resource's contents.
func ReadResource(upstream, uri string) (sandgate.Content, error) {
	return wit.TryContent(nil, wit.MCPReadResource, upstream, uri)
}

// ListPrompts gives MCP prompt descriptions, each with its `name` and `arguments`.
func ListPrompts(upstream string) ([]sandgate.Object, error) {
	prompts, err := wit.Try[[]string](nil, wit.MCPListPrompts, upstream)
	return wit.Map(prompts, wit.LiftObject), err
}

// GetPrompt gives the prompt's messages.
func GetPrompt(upstream, name string, arguments map[string]string) (any, error) {
	var l wit.Lowering
	messages, err := wit.Try[string](&l, wit.MCPGetPrompt, upstream, name, l.Object(arguments))
	return wit.LiftJSON(messages), err
}
