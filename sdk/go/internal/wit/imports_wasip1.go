package wit

// Each function has its WIT parameters flattened, then the address for its result if that takes more than a word.

//go:wasmimport sandgate:plugin/tools@0.1.0 list-tools
func ToolsListTools(out uint32)

//go:wasmimport sandgate:plugin/tools@0.1.0 call
func ToolsCall(_, _, _, _, _, _, _, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/tools@0.1.0 call-all
func ToolsCallAll(_, _, out uint32)

//go:wasmimport sandgate:plugin/mcp@0.1.0 list-tools
func MCPListTools(_, _, out uint32)

//go:wasmimport sandgate:plugin/mcp@0.1.0 call-tool
func MCPCallTool(_, _, _, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/mcp@0.1.0 list-resources
func MCPListResources(_, _, out uint32)

//go:wasmimport sandgate:plugin/mcp@0.1.0 read-resource
func MCPReadResource(_, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/mcp@0.1.0 list-prompts
func MCPListPrompts(_, _, out uint32)

//go:wasmimport sandgate:plugin/mcp@0.1.0 get-prompt
func MCPGetPrompt(_, _, _, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/a2a@0.1.0 card
func A2ACard(_, _, out uint32)

//go:wasmimport sandgate:plugin/a2a@0.1.0 send
func A2ASend(_, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/a2a@0.1.0 start
func A2AStart(_, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/a2a@0.1.0 get-task
func A2AGetTask(_, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/a2a@0.1.0 cancel-task
func A2ACancelTask(_, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/llm@0.1.0 complete
func LLMComplete(_, _, _, _, _, _, _, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/llm@0.1.0 run
func LLMRun(_, _, _, _, _, _, _, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/task@0.1.0 current-caller
func TaskCurrentCaller(out uint32)

//go:wasmimport sandgate:plugin/task@0.1.0 current-origin
func TaskCurrentOrigin(out uint32)

//go:wasmimport sandgate:plugin/task@0.1.0 progress
func TaskProgress(_, _ uint32)

//go:wasmimport sandgate:plugin/task@0.1.0 emit
func TaskEmit(_, _, _, _, _, _, _, _, _, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/task@0.1.0 ask
func TaskAsk(_, _, _, _, _, _ uint32, timeout uint64, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/task@0.1.0 sleep
func TaskSleep(millis uint64, out uint32)

//go:wasmimport sandgate:plugin/runtime@0.1.0 config
func RuntimeConfig(out uint32)

//go:wasmimport sandgate:plugin/runtime@0.1.0 log
func RuntimeLog(level, _, _ uint32)

//go:wasmimport sandgate:plugin/runtime@0.1.0 unix-millis
func RuntimeUnixMillis() uint64

//go:wasmimport sandgate:plugin/runtime@0.1.0 random-bytes
func RuntimeRandomBytes(_, out uint32)

//go:wasmimport sandgate:plugin/kv@0.1.0 get
func KVGet(_, _, out uint32)

//go:wasmimport sandgate:plugin/kv@0.1.0 set
func KVSet(_, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/kv@0.1.0 swap
func KVSwap(_, _, _, _, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/kv@0.1.0 remove
func KVRemove(_, _, out uint32)

//go:wasmimport sandgate:plugin/kv@0.1.0 keys
func KVKeys(_, _, _, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/http@0.1.0 send
func HTTPSend(_, _, _, _, _, _, _, _, _ uint32, timeout uint64, _, _, _, out uint32)

//go:wasmimport sandgate:plugin/conversation@0.1.0 current
func ConversationCurrent(out uint32)

//go:wasmimport sandgate:plugin/conversation@0.1.0 words
func ConversationWords(out uint32)

//go:wasmimport sandgate:plugin/conversation@0.1.0 calls
func ConversationCalls(out uint32)

//go:wasmimport sandgate:plugin/conversation@0.1.0 find-untrusted
func ConversationFindUntrusted(_, _, out uint32)

//go:wasmimport sandgate:plugin/conversation@0.1.0 current-reach
func ConversationCurrentReach(out uint32)
