// The `skill` export.

#include <stdio.h>
#include <string.h>

#include "../abi.h"

static const char *boolean(bool value) { return value ? "true" : "false"; }

static sg_tool described(const sg_skill_tool *tool) {
    const char *extra = sg_format(SG_JSON({"annotations": {"readOnlyHint": %s, "idempotentHint": %s}}),
                                  boolean(tool->read_only), boolean(tool->read_only || tool->idempotent));
    const char *schema = tool->input_schema ? tool->input_schema : SG_JSON({"type": "object"});
    return (sg_tool){sg_string(tool->name), sg_string(tool->description), sg_string(schema), sg_some(extra)};
}

EXPORT("skill", "describe") sg_tools_result *wit_describe(void) {
    static sg_tools_result result;
    size_t count = 0;
    while (sg_skill[count].name) count++;
    result.value = (sg_tools){sg_allocate(count * sizeof(sg_tool)), count};
    for (size_t i = 0; i < count; i++) result.value.items[i] = described(&sg_skill[i]);
    return &result;
}

EXPORT("skill", "call") sg_result *wit_call(const char *name, size_t name_len, const char *json, size_t json_len) {
    static sg_result result;
    const sg_skill_tool *tool = sg_skill;
    while (tool->name && (strlen(tool->name) != name_len || memcmp(tool->name, name, name_len))) tool++;
    result = tool->name ? tool->run(sg_json_of((sg_str){json, json_len}))
                        : sg_fail(SG_NOT_FOUND, sg_format("This plugin has no tool named %s.", name));
    // The instance is dropped without an exit, which would lose what is buffered.
    fflush(NULL);
    return &result;
}
