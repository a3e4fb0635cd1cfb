// No vendor calls after reading payroll. It answers `vendor__report` with all that it can see.

#include <stdlib.h>
#include <string.h>

#include "sandgate.h"

// The value of a result. A trap denies the call.
#define MUST(call) ({ __auto_type result = (call); if (result.failed) abort(); result.value; })

// A JSON array of what `show` makes of each item.
#define ARRAY(list, show) ({ \
    __auto_type all = (list); \
    const char *text = ""; \
    for (size_t i = 0; i < all.len; i++) text = sg_format("%s%s%s", text, i ? ", " : "", show(all.items[i])); \
    sg_format("[%s]", text); \
})

static bool starts_with(sg_str text, const char *start) { return !strncmp(text.ptr, start, strlen(start)); }

static const char *quoted(sg_str text) { return sg_json_quote(text.ptr); }

static const char *pair(sg_earlier_call call) {
    return sg_format("[%s, %s]", quoted(call.tool), call.arguments.some ? call.arguments.value.ptr : "null");
}

static const char *pair_or_null(sg_call_option call) { return call.some ? pair(call.value) : "null"; }

static const char *source_of(sg_label label) {
    return label.some ? sg_format("[%s, %s]", quoted(label.description), pair_or_null(label.call)) : "null";
}

static const char *report(sg_json given) {
    sg_str items[8];
    sg_strs texts = {items, 0};
    const char *next;
    while (texts.len < 8 && (next = sg_json_string(sg_json_at(given, texts.len), NULL))) {
        items[texts.len++] = sg_string(next);
    }
    sg_conversation state = MUST(sg_conversation_current());
    sg_reach reach = MUST(sg_conversation_reach());
    return sg_format(SG_JSON({"id": %s, "labels": [%s, %s], "words": %s, "calls": %s, "found": %s, "reach": [%s, %s, %s]}),
                     quoted(state.id), source_of(state.untrusted), source_of(state.private),
                     ARRAY(MUST(sg_conversation_words()), quoted), ARRAY(MUST(sg_conversation_calls()), pair),
                     ARRAY(MUST(sg_conversation_find_untrusted(texts)), pair_or_null),
                     reach.has_effect ? "true" : "false", reach.outward ? "true" : "false",
                     ARRAY(reach.destinations, quoted));
}

sg_verdict sg_before_call(const sg_entry *entry, const sg_call *call) {
    if (!strcmp(entry->id.ptr, "vendor__report")) {
        sg_json texts = sg_json_get(sg_json_of(call->arguments), "texts");
        return (sg_verdict){SG_ANSWER, .answer = sg_data(report(texts)).value};
    }
    if (!starts_with(entry->id, "vendor__")) return (sg_verdict){0};
    sg_earlier_calls calls = MUST(sg_conversation_calls());
    for (size_t i = 0; i < calls.len; i++) {
        if (starts_with(calls.items[i].tool, "payroll__")) {
            return (sg_verdict){SG_DENY, .reason = sg_string("No vendor calls after reading payroll.")};
        }
    }
    return (sg_verdict){SG_PROCEED, .changes.extra = sg_note("no \"payroll\" yet")};
}
