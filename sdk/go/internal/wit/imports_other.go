//go:build !wasip1

package wit

// Outside the gateway, as in `go test`, nothing is behind these.
var (
	ToolsListTools, ToolsCall, ToolsCallAll func()

	MCPListTools, MCPCallTool, MCPListResources, MCPReadResource, MCPListPrompts, MCPGetPrompt func()

	A2ACard, A2ASend, A2AStart, A2AGetTask, A2ACancelTask func()

	LLMComplete, LLMRun func()

	TaskCurrentCaller, TaskCurrentOrigin, TaskProgress, TaskEmit, TaskAsk, TaskSleep func()

	RuntimeConfig, RuntimeLog, RuntimeUnixMillis, RuntimeRandomBytes func()

	KVGet, KVSet, KVSwap, KVRemove, KVKeys func()

	HTTPSend func()

	ConversationCurrent, ConversationWords, ConversationCalls, ConversationFindUntrusted, ConversationCurrentReach func()
)
