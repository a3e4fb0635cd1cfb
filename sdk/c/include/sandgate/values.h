// The values that every interface shares. Each struct has the memory layout of its WIT type: do not reorder fields.

#ifndef SANDGATE_VALUES_H
#define SANDGATE_VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SG_BYTE __attribute__((packed))
#define SG_LIST(item) struct { item *items; size_t len; }
#define SG_RESULT(ok) struct { bool failed; union { ok value; sg_failure failure; }; }

// UTF-8 text, JSON text or bytes. One that comes from the host or the SDK is followed by a NUL.
typedef struct { const char *ptr; size_t len; } sg_str;
typedef struct { bool some; sg_str value; } sg_option;
typedef SG_LIST(sg_str) sg_strs;

typedef struct { sg_str name, description, input_schema; sg_option extra; } sg_tool;
typedef SG_LIST(sg_tool) sg_tools;

typedef struct { sg_str name, arguments; sg_option protocol, extra; } sg_call;

typedef struct {
    sg_option name;
    sg_str media_type;
    bool is_url;
    sg_str source;
    sg_option extra;
} sg_file;

typedef struct {
    enum SG_BYTE { SG_TEXT, SG_DATA, SG_FILE, SG_OTHER } kind;
    union {
        sg_str text; // JSON text, for SG_DATA and SG_OTHER
        sg_file file;
    };
} sg_part;
typedef SG_LIST(sg_part) sg_parts;

// A message or a result.
typedef struct { sg_parts parts; sg_option metadata; } sg_content;

// What an A2A agent answered.
typedef struct {
    enum SG_BYTE {
        SG_TASK_WORKING,
        SG_TASK_INPUT_REQUIRED,
        SG_TASK_AUTH_REQUIRED,
        SG_TASK_COMPLETED,
        SG_TASK_CANCELED,
        SG_TASK_FAILED,
        SG_TASK_REJECTED,
    } state;
    sg_content content;
    sg_option task_id, context_id, extra;
} sg_reply;

typedef enum SG_BYTE {
    SG_INVALID,
    SG_DENIED,
    SG_NOT_FOUND,
    SG_UNAVAILABLE,
    SG_TIMEOUT,
    SG_OVER_LIMIT,
    SG_CANCELED,
    SG_INPUT_REQUIRED,
    SG_OUTCOME_UNKNOWN,
    SG_FAILED,
} sg_failure_kind;

typedef struct { sg_failure_kind kind; sg_str message; sg_option extra; } sg_failure;

typedef struct { bool failed; sg_failure failure; } sg_status;
typedef SG_RESULT(sg_content) sg_result;
typedef SG_RESULT(sg_tools) sg_tools_result;

// These borrow their text. NULL gives an empty string, and none.
sg_str sg_string(const char *text);
sg_option sg_some(const char *text);

// Like `sprintf`, into new memory.
const char *sg_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

// A result with one text part, or one data part. Its `.value` is the content.
sg_result sg_text(const char *text);
sg_result sg_data(const char *json);
// A result that fails with a sentence of its own, or with what the host said.
sg_result sg_fail(sg_failure_kind kind, const char *message);
sg_result sg_pass_on(sg_failure failure);

// The text parts, one a line.
const char *sg_content_text(sg_content content);

#endif
