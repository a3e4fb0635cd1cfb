// Uses every function of the SDK. The guests in the other languages give the same results.

#include <stdio.h>

#include "sandgate.h"

// The call's result, unless it failed: then the tool fails in the same way.
#define TRY(call) ({ __auto_type tried = (call); if (tried.failed) return sg_pass_on(tried.failure); tried; })
#define DATA(...) sg_data(sg_format(__VA_ARGS__))

static const char *quoted(sg_content content) { return sg_json_quote(sg_content_text(content)); }
static const char *member(sg_json object, const char *key) { return sg_json_string(sg_json_get(object, key), ""); }
static sg_call calculate(const char *arguments) { return (sg_call){sg_string("calc__evaluate"), sg_string(arguments)}; }
static sg_message message(const char *text) { return (sg_message){sg_text(text).value}; }

static sg_result use_tools(sg_json arguments) {
    sg_call calls[] = {calculate(SG_JSON({"expression": "2 + 3"})), {sg_string("notes__list"), sg_string("{}")}};
    sg_result *all = sg_tools_call_all(calls, 2).items;
    sg_content one = TRY(sg_tools_call(calculate(SG_JSON({"expression": "6 * 7"})))).value;
    const char *kind = all[1].failed && all[1].failure.kind == SG_DENIED ? "denied" : "other";
    return DATA(SG_JSON({"listed": %zu, "one": %s, "all": [%s, "%s"]}), sg_tools_list().len, quoted(one),
                quoted(TRY(all[0]).value), kind);
}

static sg_result use_mcp(sg_json arguments) {
    sg_tool tool = TRY(sg_mcp_list_tools("everything")).value.items[0];
    sg_content called = TRY(sg_mcp_call_tool("everything", "echo", SG_JSON({"message": "hi"}))).value;
    sg_json resource = sg_json_of(TRY(sg_mcp_list_resources("everything")).value.items[0]);
    sg_content read = TRY(sg_mcp_read_resource("everything", member(resource, "uri"))).value;
    sg_json prompt = sg_json_of(TRY(sg_mcp_list_prompts("everything")).value.items[0]);
    sg_str messages = TRY(sg_mcp_get_prompt("everything", "args-prompt", SG_JSON({"city": "Oslo"}))).value;
    return DATA(SG_JSON({"tool": "%s", "called": %s, "parts": %zu, "prompt": "%s", "messages": %s}), tool.name.ptr,
                quoted(called), read.parts.len, member(prompt, "name"), messages.ptr);
}

static sg_result use_a2a(sg_json arguments) {
    const char *states[] = {"working", "input-required", "auth-required", "completed", "canceled", "failed", "rejected"};
    sg_reply asked = TRY(sg_a2a_send("travel", message("ask"))).value;
    sg_reply booked = TRY(sg_a2a_send("travel", (sg_message){sg_text("Oslo").value, asked.task_id})).value;
    sg_reply started = TRY(sg_a2a_start("travel", message("hang"))).value;
    sg_reply cancelled = TRY(sg_a2a_cancel_task("travel", started.task_id.value.ptr)).value;
    sg_reply got = TRY(sg_a2a_get_task("travel", asked.task_id.value.ptr)).value;
    sg_json card = sg_json_of(TRY(sg_a2a_card("travel")).value);
    return DATA(SG_JSON({"name": "%s", "texts": [%s, %s], "states": ["%s", "%s", "%s"]}), member(card, "name"),
                quoted(asked.content), quoted(booked.content), states[asked.state], states[got.state],
                states[cancelled.state]);
}

static sg_result use_llm(sg_json arguments) {
    sg_turn turns[3] = {{SG_USER, .user = sg_text("Multiply.").value}};
    sg_prompt first = {sg_some("Be exact."), {turns, 1}, sg_some(SG_JSON({"max_tokens": 50}))};
    sg_answer answer = TRY(sg_llm_complete(first, sg_tools_list())).value;
    sg_tool_request request = answer.tool_requests.items[0];
    turns[1] = (sg_turn){SG_ASSISTANT, .assistant = answer};
    turns[2] = (sg_turn){SG_TOOL, .tool = {request.id, sg_tools_call((sg_call){request.name, request.arguments})}};
    sg_str product = TRY(sg_llm_complete((sg_prompt){.turns = {turns, 3}}, (sg_tools){0})).value.text;
    sg_str name = sg_string("calc__evaluate");
    turns[0].user = sg_text("Add.").value;
    sg_content sum = TRY(sg_llm_run((sg_prompt){.turns = {turns, 1}}, (sg_strs){&name, 1})).value;
    return DATA("[%s, %s]", sg_json_quote(product.ptr), quoted(sum));
}

static sg_result use_task(sg_json arguments) {
    sg_task_progress("halfway");
    TRY(sg_task_sleep(1));
    TRY(sg_task_emit((sg_part){SG_TEXT, .text = sg_string("text")}));
    sg_file file = {sg_some("a.txt"), sg_string("text/plain"), .source = sg_string("abc")};
    TRY(sg_task_emit((sg_part){SG_FILE, .file = file}));
    sg_origin origin = sg_task_origin();
    const char *task = origin.some ? sg_json_quote(origin.task_id.ptr) : "null";
    return DATA(SG_JSON({"caller": "%s", "task": %s}), sg_task_caller().id.ptr, task);
}

static sg_result use_ask(sg_json arguments) {
    sg_content name = TRY(sg_task_ask((sg_question){sg_text("Which name?").value.parts, .timeout = {true, 60000}})).value;
    sg_question second = {sg_text("How many?").value.parts, sg_some(SG_JSON({"type": "integer"}))};
    double count = sg_json_number(sg_json_of(TRY(sg_task_ask(second)).value.parts.items[0].text), 0);
    return sg_text(sg_format("%s %g", sg_content_text(name), count + 1));
}

static sg_result use_runtime(sg_json arguments) {
    sg_runtime_log(SG_WARN, "logged by the guest");
    puts("printed by the guest");
    return DATA(SG_JSON({"config": %s, "seconds": %llu, "bytes": %zu}), sg_runtime_config().ptr,
                sg_runtime_unix_millis() / 1000, sg_runtime_random_bytes(5).len);
}

static sg_result use_kv(sg_json arguments) {
    TRY(sg_kv_set("a", sg_string("1")));
    TRY(sg_kv_set("b", sg_string("2")));
    TRY(sg_kv_set("c", sg_string("3")));
    TRY(sg_kv_remove("b"));
    if (!TRY(sg_kv_swap("a", sg_some("1"), sg_string("11"))).value) return sg_fail(SG_FAILED, "No swap.");
    sg_str first = TRY(sg_kv_keys("", NULL, 1)).value.items[0];
    sg_str second = TRY(sg_kv_keys("", first.ptr, 1)).value.items[0];
    sg_option a = TRY(sg_kv_get("a")).value, b = TRY(sg_kv_get("b")).value;
    return DATA(SG_JSON({"a": %s, "b": %s, "keys": ["%s", "%s"]}), a.value.ptr, b.some ? b.value.ptr : "null",
                first.ptr, second.ptr);
}

static sg_result use_http(sg_json arguments) {
    sg_header headers[] = {{sg_string("X-Sent"), sg_string("1")}};
    sg_str url = sg_string(sg_format("%s?q=a%%26b", member(arguments, "url")));
    sg_request request = {sg_string("POST"), url, {headers, 1}, sg_string(SG_JSON({"n": 1})), {true, 60000}};
    sg_response response = TRY(sg_http_send(request)).value;
    sg_header *header = response.headers.items;
    while (header->name.ptr[0] != 'x') header++;
    return DATA(SG_JSON({"status": %d, "header": "%s", "body": %s}), response.status, header->value.ptr,
                response.body.ptr);
}

static sg_result echo(sg_json arguments) { return sg_text(member(arguments, "text")); }

static sg_result refuse(sg_json arguments) { return sg_fail(SG_NOT_FOUND, "There is no such order."); }

// Reads the JSON text in `json`, which the host has not reformatted.
static sg_result read_json(sg_json arguments) {
    sg_json list = sg_json_get(sg_json_of(sg_string(member(arguments, "json"))), "list");
    return DATA("[%s, %g, %d, %d]", sg_json_quote(sg_json_string(sg_json_at(list, 1), "")),
                sg_json_number(sg_json_at(list, 2), 0), sg_json_bool(sg_json_at(list, 3), false),
                sg_json_at(list, 4).ptr != NULL);
}

static sg_result read_integer(sg_json arguments) {
    int64_t id;
    if (!sg_json_integer(sg_json_get(arguments, "id"), &id)) return sg_fail(SG_INVALID, "`id` is no 64-bit integer.");
    return sg_text(sg_format("%lld", id));
}

#define TOOL(function) {#function, .run = function}

const sg_skill_tool sg_skill[] = {
    TOOL(use_tools), TOOL(use_mcp),     TOOL(use_a2a), TOOL(use_llm),  TOOL(use_task),
    TOOL(use_ask),   TOOL(use_runtime), TOOL(use_kv),  TOOL(use_http), TOOL(refuse),
    TOOL(read_json), TOOL(read_integer), {"echo", "Gives the text back.", .read_only = true, .run = echo},
    {0},
};
