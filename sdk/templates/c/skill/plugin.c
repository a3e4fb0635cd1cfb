#include <ctype.h>

#include "sandgate.h"

static sg_result count_words(sg_json arguments) {
    int count = 0;
    bool in_word = false;
    for (const char *at = sg_json_string(sg_json_get(arguments, "text"), ""); *at; at++) {
        bool is_letter = !isspace((unsigned char)*at);
        count += is_letter && !in_word;
        in_word = is_letter;
    }
    return sg_text(sg_format("%d", count));
}

const sg_skill_tool sg_skill[] = {
    {
        .name = "count_words",
        .description = "Counts the words in a text.",
        .input_schema = SG_JSON({
            "type": "object",
            "properties": {"text": {"type": "string", "description": "The text to count."}},
            "required": ["text"]
        }),
        .read_only = true,
        .run = count_words,
    },
    {0},
};
