// Reads JSON where it lies. The text must be valid, as all JSON from the host is.

#ifndef SANDGATE_JSON_H
#define SANDGATE_JSON_H

#include "values.h"

// A JSON literal, written without escapes.
#define SG_JSON(...) #__VA_ARGS__

// The text of one value, with no NUL after it. `ptr` is NULL for a value that is absent.
typedef struct { const char *ptr; size_t len; } sg_json;

sg_json sg_json_of(sg_str text);
// Absent if there is no such member or item, or the value is of another type.
sg_json sg_json_get(sg_json object, const char *key);
sg_json sg_json_at(sg_json array, size_t index);

// Each gives `otherwise` for a value of another type.
const char *sg_json_string(sg_json value, const char *otherwise);
bool sg_json_bool(sg_json value, bool otherwise);
// The nearest double, which rounds an integer beyond 2^53. Read an id or an amount with `sg_json_integer`.
double sg_json_number(sg_json value, double otherwise);

// Reads an integer exactly, even if it is written as `2.0` or `1e3`. False for any other value, or one too large.
bool sg_json_integer(sg_json value, int64_t *integer);

// The text as a JSON string, with its quotes.
const char *sg_json_quote(const char *text);

#endif
