// The agent that the A2A compatibility kits expect. They choose what it does by the start of each message's id.

#include <string.h>

#include "sandgate.h"

// The kit of 1.0 sends this text when it wants a task to ask once more. An answer's id does not reach a skill.
#define ASK_AGAIN "TCK history message"
// Twice the kits' streaming timeout.
#define RESUBSCRIBE_MILLIS 4000

static bool starts(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static sg_result file(bool is_url, const char *source) {
    static sg_part part = {SG_FILE};
    part.file = (sg_file){sg_some("output.txt"), sg_string("text/plain"), is_url, sg_string(source)};
    return (sg_result){.value = {{&part, 1}}};
}

static sg_result as_message(const char *text) {
    sg_result result = sg_text(text);
    result.value.metadata = sg_some(SG_JSON({"sandgate.reply_as": "message"}));
    return result;
}

static sg_result in_two_chunks(void) {
    sg_status emitted = sg_task_emit(sg_text("chunk-1 ").value.parts.items[0]);
    return emitted.failed ? sg_pass_on(emitted.failure) : sg_text("chunk-2");
}

// Asks, and asks again for as long as the answer starts with `again`.
static sg_result ask(const char *again) {
    sg_result answer;
    do {
        answer = sg_task_ask((sg_question){sg_text("What next?").value.parts});
    } while (!answer.failed && starts(sg_content_text(answer.value), again));
    return answer.failed ? answer : sg_text("Hello from TCK");
}

static sg_result after(uint64_t millis) {
    sg_status slept = sg_task_sleep(millis);
    return slept.failed ? sg_pass_on(slept.failure) : sg_text("Hello from TCK");
}

static sg_result respond(sg_json arguments) {
    sg_origin origin = sg_task_origin();
    const char *id = origin.some ? origin.message_id.ptr : "";
    if (starts(id, "tck-artifact-text")) return sg_text("Generated text content");
    if (starts(id, "tck-artifact-file-url")) return file(true, "https://example.com/output.txt");
    if (starts(id, "tck-artifact-file") || starts(id, "tck-stream-artifact-file")) return file(false, "tck");
    if (starts(id, "tck-artifact-data")) return sg_data(SG_JSON({"key": "value", "count": 42}));
    if (starts(id, "tck-message-response")) return as_message("Direct message response");
    if (starts(id, "tck-input-required")) return ask(ASK_AGAIN);
    if (starts(id, "tck-stream-001")) return sg_text("Stream hello from TCK");
    if (starts(id, "tck-stream-003")) return sg_text("Stream task lifecycle");
    if (starts(id, "tck-stream-ordering-001")) return sg_text("Ordered output");
    if (starts(id, "tck-stream-artifact-text")) return sg_text("Streamed text content");
    if (starts(id, "tck-stream-artifact-chunked")) return in_two_chunks();
    if (starts(id, "test-resubscribe-message-id")) return after(RESUBSCRIBE_MILLIS);
    // The kit of 0.3 cancels and continues the tasks that it starts, so those never end by themselves.
    return starts(id, "tck-") ? sg_text("Hello from TCK") : ask("");
}

const sg_skill_tool sg_skill[] = {
    {"respond", "Does what the id of the message asks for.",
     SG_JSON({"type": "object", "properties": {"text": {"type": "string"}}}), .run = respond},
    {0},
};
