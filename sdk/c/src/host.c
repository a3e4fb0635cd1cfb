// Each function passes its arguments as scalars to the import above it. The linker drops those that are not used.

#include <string.h>

#include "abi.h"

#define TEXT(text) (text), strlen(text)
#define STR(str) (str).ptr, (str).len
#define LIST(list) (list).items, (list).len
#define OPT(option) (option).some, STR((option).value)
#define MESSAGE(m) \
    LIST((m).content.parts), OPT((m).content.metadata), OPT((m).task_id), OPT((m).context_id), OPT((m).extra)
#define PROMPT(prompt) OPT((prompt).instructions), LIST((prompt).turns), OPT((prompt).options)

// Returns what `call` writes to `&out`.
#define RETURN(type, call) type out; call; return out

IMPORT("tools", "list-tools") void wit_tools_list(void *);
sg_tools sg_tools_list(void) { RETURN(sg_tools, wit_tools_list(&out)); }

IMPORT("tools", "call") void wit_tools_call(SLICE, SLICE, OPTION, OPTION, void *);
sg_result sg_tools_call(sg_call call) {
    RETURN(sg_result, wit_tools_call(STR(call.name), STR(call.arguments), OPT(call.protocol), OPT(call.extra), &out));
}

IMPORT("tools", "call-all") void wit_tools_call_all(SLICE, void *);
sg_results sg_tools_call_all(const sg_call *calls, size_t count) {
    RETURN(sg_results, wit_tools_call_all(calls, count, &out));
}

IMPORT("mcp", "list-tools") void wit_mcp_list_tools(SLICE, void *);
sg_tools_result sg_mcp_list_tools(const char *upstream) {
    RETURN(sg_tools_result, wit_mcp_list_tools(TEXT(upstream), &out));
}

IMPORT("mcp", "call-tool") void wit_mcp_call_tool(SLICE, SLICE, SLICE, void *);
sg_result sg_mcp_call_tool(const char *upstream, const char *name, const char *arguments) {
    RETURN(sg_result, wit_mcp_call_tool(TEXT(upstream), TEXT(name), TEXT(arguments), &out));
}

IMPORT("mcp", "list-resources") void wit_mcp_list_resources(SLICE, void *);
sg_strs_result sg_mcp_list_resources(const char *upstream) {
    RETURN(sg_strs_result, wit_mcp_list_resources(TEXT(upstream), &out));
}

IMPORT("mcp", "read-resource") void wit_mcp_read_resource(SLICE, SLICE, void *);
sg_result sg_mcp_read_resource(const char *upstream, const char *uri) {
    RETURN(sg_result, wit_mcp_read_resource(TEXT(upstream), TEXT(uri), &out));
}

IMPORT("mcp", "list-prompts") void wit_mcp_list_prompts(SLICE, void *);
sg_strs_result sg_mcp_list_prompts(const char *upstream) {
    RETURN(sg_strs_result, wit_mcp_list_prompts(TEXT(upstream), &out));
}

IMPORT("mcp", "get-prompt") void wit_mcp_get_prompt(SLICE, SLICE, SLICE, void *);
sg_str_result sg_mcp_get_prompt(const char *upstream, const char *name, const char *arguments) {
    RETURN(sg_str_result, wit_mcp_get_prompt(TEXT(upstream), TEXT(name), TEXT(arguments), &out));
}

IMPORT("a2a", "card") void wit_a2a_card(SLICE, void *);
sg_str_result sg_a2a_card(const char *upstream) { RETURN(sg_str_result, wit_a2a_card(TEXT(upstream), &out)); }

IMPORT("a2a", "send") void wit_a2a_send(SLICE, SLICE, OPTION, OPTION, OPTION, OPTION, void *);
sg_reply_result sg_a2a_send(const char *upstream, sg_message message) {
    RETURN(sg_reply_result, wit_a2a_send(TEXT(upstream), MESSAGE(message), &out));
}

IMPORT("a2a", "start") void wit_a2a_start(SLICE, SLICE, OPTION, OPTION, OPTION, OPTION, void *);
sg_reply_result sg_a2a_start(const char *upstream, sg_message message) {
    RETURN(sg_reply_result, wit_a2a_start(TEXT(upstream), MESSAGE(message), &out));
}

IMPORT("a2a", "get-task") void wit_a2a_get_task(SLICE, SLICE, void *);
sg_reply_result sg_a2a_get_task(const char *upstream, const char *task_id) {
    RETURN(sg_reply_result, wit_a2a_get_task(TEXT(upstream), TEXT(task_id), &out));
}

IMPORT("a2a", "cancel-task") void wit_a2a_cancel_task(SLICE, SLICE, void *);
sg_reply_result sg_a2a_cancel_task(const char *upstream, const char *task_id) {
    RETURN(sg_reply_result, wit_a2a_cancel_task(TEXT(upstream), TEXT(task_id), &out));
}

IMPORT("llm", "complete") void wit_llm_complete(OPTION, SLICE, OPTION, SLICE, void *);
sg_answer_result sg_llm_complete(sg_prompt prompt, sg_tools tools) {
    RETURN(sg_answer_result, wit_llm_complete(PROMPT(prompt), LIST(tools), &out));
}

IMPORT("llm", "run") void wit_llm_run(OPTION, SLICE, OPTION, SLICE, void *);
sg_result sg_llm_run(sg_prompt prompt, sg_strs tools) {
    RETURN(sg_result, wit_llm_run(PROMPT(prompt), LIST(tools), &out));
}

IMPORT("task", "current-caller") void wit_task_caller(void *);
sg_caller sg_task_caller(void) { RETURN(sg_caller, wit_task_caller(&out)); }

IMPORT("task", "current-origin") void wit_task_origin(void *);
sg_origin sg_task_origin(void) { RETURN(sg_origin, wit_task_origin(&out)); }

IMPORT("task", "progress") void wit_task_progress(SLICE);
void sg_task_progress(const char *text) { wit_task_progress(TEXT(text)); }

// A variant's cases share their scalars, so a text's pointer and length go where a file's name begins.
IMPORT("task", "emit") void wit_task_emit(int, size_t, size_t, size_t, SLICE, OPTION, OPTION, void *);
sg_status sg_task_emit(sg_part part) {
    sg_file file = part.kind == SG_FILE ? part.file : (sg_file){0};
    size_t first = part.kind == SG_FILE ? file.name.some : (size_t)part.text.ptr;
    size_t second = part.kind == SG_FILE ? (size_t)file.name.value.ptr : part.text.len;
    RETURN(sg_status, wit_task_emit(part.kind, first, second, file.name.value.len, STR(file.media_type), file.is_url,
                                    STR(file.source), OPT(file.extra), &out));
}

IMPORT("task", "ask") void wit_task_ask(SLICE, OPTION, bool, uint64_t, OPTION, void *);
sg_result sg_task_ask(sg_question question) {
    RETURN(sg_result, wit_task_ask(LIST(question.parts), OPT(question.schema), question.timeout.some,
                                   question.timeout.value, OPT(question.extra), &out));
}

IMPORT("task", "sleep") void wit_task_sleep(uint64_t, void *);
sg_status sg_task_sleep(uint64_t millis) { RETURN(sg_status, wit_task_sleep(millis, &out)); }

IMPORT("runtime", "config") void wit_runtime_config(void *);
sg_str sg_runtime_config(void) { RETURN(sg_str, wit_runtime_config(&out)); }

IMPORT("runtime", "log") void wit_runtime_log(sg_level, SLICE);
void sg_runtime_log(sg_level level, const char *text) { wit_runtime_log(level, TEXT(text)); }

IMPORT("runtime", "unix-millis") uint64_t wit_runtime_unix_millis(void);
uint64_t sg_runtime_unix_millis(void) { return wit_runtime_unix_millis(); }

IMPORT("runtime", "random-bytes") void wit_runtime_random_bytes(uint32_t, void *);
sg_str sg_runtime_random_bytes(uint32_t count) { RETURN(sg_str, wit_runtime_random_bytes(count, &out)); }

IMPORT("kv", "get") void wit_kv_get(SLICE, void *);
sg_option_result sg_kv_get(const char *key) { RETURN(sg_option_result, wit_kv_get(TEXT(key), &out)); }

IMPORT("kv", "set") void wit_kv_set(SLICE, SLICE, void *);
sg_status sg_kv_set(const char *key, sg_str value) { RETURN(sg_status, wit_kv_set(TEXT(key), STR(value), &out)); }

IMPORT("kv", "swap") void wit_kv_swap(SLICE, OPTION, SLICE, void *);
sg_bool_result sg_kv_swap(const char *key, sg_option expected, sg_str value) {
    RETURN(sg_bool_result, wit_kv_swap(TEXT(key), OPT(expected), STR(value), &out));
}

IMPORT("kv", "remove") void wit_kv_remove(SLICE, void *);
sg_status sg_kv_remove(const char *key) { RETURN(sg_status, wit_kv_remove(TEXT(key), &out)); }

IMPORT("kv", "keys") void wit_kv_keys(SLICE, OPTION, uint32_t, void *);
sg_strs_result sg_kv_keys(const char *prefix, const char *after, uint32_t limit) {
    sg_option start = sg_some(after);
    RETURN(sg_strs_result, wit_kv_keys(TEXT(prefix), OPT(start), limit, &out));
}

IMPORT("http", "send") void wit_http_send(SLICE, SLICE, SLICE, SLICE, bool, uint64_t, OPTION, void *);
sg_response_result sg_http_send(sg_request request) {
    RETURN(sg_response_result, wit_http_send(STR(request.method), STR(request.url), LIST(request.headers),
                                             STR(request.body), request.timeout.some, request.timeout.value,
                                             OPT(request.extra), &out));
}

IMPORT("conversation", "current") void wit_conversation_current(void *);
sg_conversation_result sg_conversation_current(void) { RETURN(sg_conversation_result, wit_conversation_current(&out)); }

IMPORT("conversation", "words") void wit_conversation_words(void *);
sg_strs_result sg_conversation_words(void) { RETURN(sg_strs_result, wit_conversation_words(&out)); }

IMPORT("conversation", "calls") void wit_conversation_calls(void *);
sg_earlier_calls_result sg_conversation_calls(void) { RETURN(sg_earlier_calls_result, wit_conversation_calls(&out)); }

IMPORT("conversation", "find-untrusted") void wit_conversation_find_untrusted(SLICE, void *);
sg_call_options_result sg_conversation_find_untrusted(sg_strs texts) {
    RETURN(sg_call_options_result, wit_conversation_find_untrusted(LIST(texts), &out));
}

IMPORT("conversation", "current-reach") void wit_conversation_reach(void *);
sg_reach_result sg_conversation_reach(void) { RETURN(sg_reach_result, wit_conversation_reach(&out)); }
