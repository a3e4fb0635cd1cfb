#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "abi.h"

sg_str sg_string(const char *text) { return text ? (sg_str){text, strlen(text)} : (sg_str){"", 0}; }

sg_option sg_some(const char *text) { return (sg_option){text != NULL, sg_string(text)}; }

const char *sg_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = sg_allocate((size_t)size);
    va_start(arguments, format);
    vsnprintf(text, (size_t)size + 1, format, arguments);
    va_end(arguments);
    return text;
}

static sg_result one_part(sg_part part) {
    sg_part *kept = sg_allocate(sizeof part);
    *kept = part;
    return (sg_result){.value.parts = {kept, 1}};
}

sg_result sg_text(const char *text) { return one_part((sg_part){.kind = SG_TEXT, .text = sg_string(text)}); }

sg_result sg_data(const char *json) { return one_part((sg_part){.kind = SG_DATA, .text = sg_string(json)}); }

sg_result sg_fail(sg_failure_kind kind, const char *message) {
    return sg_pass_on((sg_failure){.kind = kind, .message = sg_string(message)});
}

sg_result sg_pass_on(sg_failure failure) { return (sg_result){.failed = true, .failure = failure}; }

const char *sg_content_text(sg_content content) {
    size_t size = 0;
    for (size_t i = 0; i < content.parts.len; i++) {
        if (content.parts.items[i].kind == SG_TEXT) size += content.parts.items[i].text.len + 1;
    }
    char *text = sg_allocate(size), *end = text;
    for (size_t i = 0; i < content.parts.len; i++) {
        sg_part part = content.parts.items[i];
        if (part.kind != SG_TEXT) continue;
        memcpy(end, part.text.ptr, part.text.len);
        end += part.text.len;
        *end++ = '\n';
    }
    if (size) end[-1] = '\0';
    return text;
}
