#include <string.h>

#include "sandgate.h"

#define TRY(call) ({ __auto_type tried = (call); if (tried.failed) return sg_pass_on(tried.failure); tried; })

static sg_result write_down(const char *order, const char *step) {
    const char *arguments = sg_format(SG_JSON({"key": "%s-%s"}), order, step);
    return sg_tools_call((sg_call){sg_string("ledger__write"), sg_string(arguments)});
}

static sg_result place(sg_json arguments) {
    const char *order = sg_json_string(sg_json_get(arguments, "order"), "");
    TRY(write_down(order, "reserved"));
    uint32_t ticket;
    memcpy(&ticket, sg_runtime_random_bytes(sizeof ticket).ptr, sizeof ticket);
    const char *question = sg_format("Ship ticket %u of %llu?", ticket, sg_runtime_unix_millis());
    sg_content answer = TRY(sg_task_ask((sg_question){sg_text(question).value.parts})).value;
    TRY(write_down(order, "shipped"));
    return sg_text(sg_format("%s: shipped", sg_content_text(answer)));
}

// An x86 processor sets the sign bit of this NaN, and an Arm one does not.
static sg_result nan_bits(sg_json arguments) {
    volatile double zero = 0;
    double nan = zero / zero;
    unsigned long long bits;
    memcpy(&bits, &nan, sizeof bits);
    return sg_text(sg_format("%llx", bits));
}

const sg_skill_tool sg_skill[] = {{"place", .run = place}, {"nan_bits", .run = nan_bits}, {0}};
