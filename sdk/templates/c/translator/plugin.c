// A translator makes an A2A agent callable as tools. Define `sg_result_for` to change what comes back.

#include "sandgate.h"

// Offers the whole agent as one tool.
sg_tools_result sg_tools_for(const sg_agent *agent) {
    static sg_tool ask;
    const char *fallback = sg_format("Asks %s.", agent->name.ptr);
    ask.name = sg_string("ask");
    ask.description = sg_string(sg_json_string(sg_json_get(sg_json_of(agent->card), "description"), fallback));
    ask.input_schema = sg_string(SG_JSON({
        "type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]
    }));
    return (sg_tools_result){.value = {&ask, 1}};
}

// Words the call as a message.
sg_result sg_message_for(const sg_agent *agent, const sg_tool *tool, const sg_call *call) {
    const char *question = sg_json_string(sg_json_get(sg_json_of(call->arguments), "question"), "");
    return sg_text(sg_format("Answer briefly: %s", question));
}
