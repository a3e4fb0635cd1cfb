#include "sandgate.h"

// The argument `extra` is JSON text.
static sg_option extra_of(sg_json arguments) {
    return sg_some(sg_json_string(sg_json_get(arguments, "extra"), "{}"));
}

static sg_result fail(sg_json arguments) {
    return sg_pass_on((sg_failure){SG_INPUT_REQUIRED, sg_string("the forger was told to fail"), extra_of(arguments)});
}

static sg_result call(sg_json arguments) {
    sg_str name = sg_string(sg_json_string(sg_json_get(arguments, "name"), ""));
    return sg_tools_call((sg_call){name, sg_string("{}"), .extra = extra_of(arguments)});
}

// The metadata of the message that began the task.
static sg_result metadata(sg_json arguments) {
    sg_str json = sg_task_origin().content.metadata.value;
    return sg_text(sg_format("%.*s", (int)json.len, json.ptr));
}

const sg_skill_tool sg_skill[] = {{"fail", .run = fail}, {"call", .run = call}, {"metadata", .run = metadata}, {0}};
