// A policy defines any of `sg_map_tools`, `sg_before_call` and `sg_after_call`.

#define _GNU_SOURCE
#include <string.h>

#include "sandgate.h"

// Denies a call whose arguments mention a blocked word.
sg_verdict sg_before_call(const sg_entry *entry, const sg_call *call) {
    sg_json blocked = sg_json_get(sg_json_of(sg_runtime_config()), "blocked");
    if (!blocked.ptr) blocked = sg_json_of(sg_string(SG_JSON(["password"])));
    const char *word;
    for (size_t i = 0; (word = sg_json_string(sg_json_at(blocked, i), NULL)); i++) {
        if (strcasestr(call->arguments.ptr, word)) {
            const char *reason = sg_format("The arguments of %s may not mention %s.", entry->id.ptr, word);
            return (sg_verdict){SG_DENY, .reason = sg_string(reason)};
        }
    }
    return (sg_verdict){0};
}
