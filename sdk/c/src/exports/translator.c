// The `translator` export.

#include <stdio.h>

#include "../abi.h"

#pragma weak sg_result_for

typedef struct { sg_agent agent; sg_tool tool; sg_call call; } message_arguments;
typedef struct { sg_call call; sg_reply reply; } result_arguments;

EXPORT("translator", "tools-for")
sg_tools_result *wit_tools_for(const char *name, size_t name_len, const char *card, size_t card_len) {
    static sg_tools_result result;
    result = sg_tools_for(&(sg_agent){{name, name_len}, {card, card_len}});
    fflush(NULL);
    return &result;
}

EXPORT("translator", "message-for") sg_result *wit_message_for(message_arguments *given) {
    static sg_result result;
    result = sg_message_for(&given->agent, &given->tool, &given->call);
    fflush(NULL);
    return &result;
}

EXPORT("translator", "result-for") sg_result *wit_result_for(result_arguments *given) {
    static sg_result result;
    result = sg_result_for ? sg_result_for(&given->call, &given->reply) : (sg_result){.value = given->reply.content};
    fflush(NULL);
    return &result;
}
