// The host's interfaces, as the WIT describes them. One that was not granted fails with SG_DENIED.

#ifndef SANDGATE_HOST_H
#define SANDGATE_HOST_H

#include "values.h"

typedef SG_RESULT(sg_str) sg_str_result;
typedef SG_RESULT(sg_strs) sg_strs_result;
typedef struct { bool some; uint64_t value; } sg_millis;

// tools

typedef SG_LIST(sg_result) sg_results;

sg_tools sg_tools_list(void);
sg_result sg_tools_call(sg_call call);
sg_results sg_tools_call_all(const sg_call *calls, size_t count);

// mcp

sg_tools_result sg_mcp_list_tools(const char *upstream);
sg_result sg_mcp_call_tool(const char *upstream, const char *name, const char *arguments);
sg_strs_result sg_mcp_list_resources(const char *upstream);
sg_result sg_mcp_read_resource(const char *upstream, const char *uri);
sg_strs_result sg_mcp_list_prompts(const char *upstream);
sg_str_result sg_mcp_get_prompt(const char *upstream, const char *name, const char *arguments);

// a2a

typedef struct { sg_content content; sg_option task_id, context_id, extra; } sg_message;
typedef SG_RESULT(sg_reply) sg_reply_result;

sg_str_result sg_a2a_card(const char *upstream);
sg_reply_result sg_a2a_send(const char *upstream, sg_message message);
sg_reply_result sg_a2a_start(const char *upstream, sg_message message);
sg_reply_result sg_a2a_get_task(const char *upstream, const char *task_id);
sg_reply_result sg_a2a_cancel_task(const char *upstream, const char *task_id);

// llm

typedef struct { sg_str id, name, arguments; sg_option extra; } sg_tool_request;
// Put it among the next turns as it is: `extra` has what the provider wants back.
typedef struct { sg_str text; SG_LIST(sg_tool_request) tool_requests; sg_option extra; } sg_answer;
typedef SG_RESULT(sg_answer) sg_answer_result;

typedef struct {
    enum SG_BYTE { SG_USER, SG_ASSISTANT, SG_TOOL } role;
    union {
        sg_content user;
        sg_answer assistant;
        struct { sg_str id; sg_result outcome; } tool;
    };
} sg_turn;

typedef struct { sg_option instructions; SG_LIST(sg_turn) turns; sg_option options; } sg_prompt;

sg_answer_result sg_llm_complete(sg_prompt prompt, sg_tools tools);
sg_result sg_llm_run(sg_prompt prompt, sg_strs tools);

// task

typedef struct { sg_str id, scope; sg_strs roles; sg_option agent_id, extra; } sg_caller;
// `some` is false when the call is not part of a task.
typedef struct { bool some; sg_str task_id, context_id, message_id; sg_content content; sg_option extra; } sg_origin;
typedef struct { sg_parts parts; sg_option schema; sg_millis timeout; sg_option extra; } sg_question;

sg_caller sg_task_caller(void);
sg_origin sg_task_origin(void);
void sg_task_progress(const char *text);
sg_status sg_task_emit(sg_part part);
sg_result sg_task_ask(sg_question question);
sg_status sg_task_sleep(uint64_t millis);

// runtime

typedef enum { SG_DEBUG, SG_INFO, SG_WARN, SG_ERROR } sg_level;

sg_str sg_runtime_config(void);
void sg_runtime_log(sg_level level, const char *text);
uint64_t sg_runtime_unix_millis(void);
sg_str sg_runtime_random_bytes(uint32_t count);

// kv

typedef SG_RESULT(sg_option) sg_option_result;
typedef SG_RESULT(bool) sg_bool_result;

sg_option_result sg_kv_get(const char *key);
sg_status sg_kv_set(const char *key, sg_str value);
sg_bool_result sg_kv_swap(const char *key, sg_option expected, sg_str value);
sg_status sg_kv_remove(const char *key);
// `after` is NULL for the first page.
sg_strs_result sg_kv_keys(const char *prefix, const char *after, uint32_t limit);

// http

typedef struct { sg_str name, value; } sg_header;
typedef SG_LIST(sg_header) sg_headers;
typedef struct { sg_str method, url; sg_headers headers; sg_str body; sg_millis timeout; sg_option extra; } sg_request;
typedef struct { uint16_t status; sg_headers headers; sg_str body; } sg_response;
typedef SG_RESULT(sg_response) sg_response_result;

sg_response_result sg_http_send(sg_request request);

// conversation, for `sg_before_call` and `sg_after_call` alone

// `tool` is an id. `arguments` is none if they have over 2 KiB, or are no longer kept.
typedef struct { sg_str tool; sg_option arguments, extra; } sg_earlier_call;
typedef SG_LIST(sg_earlier_call) sg_earlier_calls;
typedef SG_RESULT(sg_earlier_calls) sg_earlier_calls_result;
typedef struct { bool some; sg_earlier_call value; } sg_call_option;
typedef SG_LIST(sg_call_option) sg_call_options;
typedef SG_RESULT(sg_call_options) sg_call_options_result;

// `some` is false while the conversation lacks the label. The rest is what first brought it.
typedef struct { bool some; sg_str description; sg_call_option call; sg_option extra; } sg_label;
typedef struct { sg_str id; sg_label untrusted, private; sg_option extra; } sg_conversation;
typedef SG_RESULT(sg_conversation) sg_conversation_result;

typedef struct { bool has_effect, outward; sg_strs destinations; sg_option extra; } sg_reach;
typedef SG_RESULT(sg_reach) sg_reach_result;

sg_conversation_result sg_conversation_current(void);
sg_strs_result sg_conversation_words(void);
sg_earlier_calls_result sg_conversation_calls(void);
sg_call_options_result sg_conversation_find_untrusted(sg_strs texts);
sg_reach_result sg_conversation_reach(void);

#endif
