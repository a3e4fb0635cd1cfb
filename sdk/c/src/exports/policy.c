// The `policy` export. A hook that the plugin leaves out is a null pointer.

#include <stdio.h>

#include "../abi.h"

#pragma weak sg_map_tools
#pragma weak sg_before_call
#pragma weak sg_after_call

typedef SG_RESULT(uint8_t) hooks_result;
typedef SG_RESULT(sg_entries) entries_result;
typedef struct { sg_entry entry; sg_call call; } before_arguments;
typedef struct { sg_entry entry; sg_call call; sg_result outcome; } after_arguments;
typedef struct {
    enum SG_BYTE { KEEP, REPLACE, FAIL } action;
    union { sg_content content; sg_failure failure; };
} review;

sg_option sg_note(const char *text) { return sg_some(sg_format("{\"note\": %s}", sg_json_quote(text))); }

EXPORT("policy", "hooks") hooks_result *wit_hooks(void) {
    static hooks_result result;
    result.value = (uint8_t)(!!sg_map_tools | !!sg_before_call << 1 | !!sg_after_call << 2);
    return &result;
}

EXPORT("policy", "map-tools") entries_result *wit_map_tools(sg_entry *items, size_t len) {
    static entries_result result;
    result.value = (sg_entries){items, len};
    sg_status status = sg_map_tools ? sg_map_tools(&result.value) : (sg_status){0};
    if (status.failed) result = (entries_result){.failed = true, .failure = status.failure};
    fflush(NULL);
    return &result;
}

EXPORT("policy", "before-call") sg_verdict *wit_before_call(before_arguments *given) {
    static sg_verdict verdict;
    if (sg_before_call) verdict = sg_before_call(&given->entry, &given->call);
    fflush(NULL);
    return &verdict;
}

EXPORT("policy", "after-call") review *wit_after_call(after_arguments *given) {
    static review result;
    sg_result *outcome = &given->outcome;
    if (sg_after_call && sg_after_call(&given->entry, &given->call, outcome)) {
        result = outcome->failed ? (review){FAIL, .failure = outcome->failure}
                                 : (review){REPLACE, .content = outcome->value};
    }
    fflush(NULL);
    return &result;
}
