// Tells whether a web page has changed since the caller last looked. It stores a hash, never the page.

#include <inttypes.h>
#include <string.h>

#include "sandgate.h"

// FNV-1a: enough to notice a change, though not one that is made to be missed.
static const char *fingerprint(sg_str bytes) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < bytes.len; i++) hash = (hash ^ (uint8_t)bytes.ptr[i]) * 0x100000001b3;
    return sg_format("%016" PRIx64, hash);
}

static sg_result check(sg_json arguments) {
    sg_str url = sg_string(sg_json_string(sg_json_get(arguments, "url"), ""));
    sg_response_result page = sg_http_send((sg_request){.method = sg_string("GET"), .url = url});
    if (page.failed) return sg_pass_on(page.failure);
    if (page.value.status != 200) {
        return sg_fail(SG_UNAVAILABLE, sg_format("%s answered with status %d.", url.ptr, page.value.status));
    }

    const char *key = sg_format("%s/%s", sg_task_caller().scope.ptr, fingerprint(url));
    const char *now = fingerprint(page.value.body);
    sg_option_result before = sg_kv_get(key);
    if (before.failed) return sg_pass_on(before.failure);
    sg_status saved = sg_kv_set(key, sg_string(now));
    if (saved.failed) return sg_pass_on(saved.failure);

    const char *state = !before.value.some ? "new" : strcmp(before.value.value.ptr, now) ? "changed" : "unchanged";
    return sg_data(sg_format(SG_JSON({"state": "%s", "bytes": %zu}), state, page.value.body.len));
}

const sg_skill_tool sg_skill[] = {
    {
        .name = "check",
        .description = "Fetches a page and tells whether it is new, changed or unchanged since you last checked it.",
        .input_schema = SG_JSON({"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]}),
        .run = check,
    },
    {0},
};
