#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"

static bool starts(sg_json value, char first) { return value.len && *value.ptr == first; }

// Takes the next key or value off the front of `rest`, which is the inside of an object or an array.
static sg_json next(sg_json *rest) {
    const char *at = rest->ptr, *end = at + rest->len;
    while (at < end && (isspace((unsigned char)*at) || *at == ',' || *at == ':')) at++;
    const char *start = at;
    size_t depth = 0;
    for (bool quoted = false; at < end; at++) {
        if (quoted && *at == '\\' && at + 1 < end) at++;
        else if (*at == '"') quoted = !quoted;
        else if (quoted) continue;
        else if (*at == '{' || *at == '[') depth++;
        else if (depth && (*at == '}' || *at == ']')) depth--;
        else if (!depth && strchr(",:]} \t\r\n", *at)) break;
    }
    *rest = (sg_json){at, (size_t)(end - at)};
    return (sg_json){at > start ? start : NULL, (size_t)(at - start)};
}

sg_json sg_json_of(sg_str text) { return next(&(sg_json){text.ptr, text.len}); }

sg_json sg_json_get(sg_json object, const char *key) {
    sg_json found = {0};
    if (!starts(object, '{')) return found;
    sg_json rest = {object.ptr + 1, object.len - 1};
    // The last of two equal keys wins, as it did when the host checked the arguments.
    for (sg_json name; (name = next(&rest)).ptr;) {
        sg_json value = next(&rest);
        const char *text = sg_json_string(name, NULL);
        if (text && !strcmp(text, key)) found = value;
        free((void *)text);
    }
    return found;
}

sg_json sg_json_at(sg_json array, size_t index) {
    if (!starts(array, '[')) return (sg_json){0};
    sg_json rest = {array.ptr + 1, array.len - 1}, item = next(&rest);
    while (item.ptr && index--) item = next(&rest);
    return item;
}

static uint32_t hex4(const char *at) {
    char digits[5] = {0};
    return (uint32_t)strtoul(memcpy(digits, at, 4), NULL, 16);
}

// Reads the `\uXXXX` at `*at`, or the pair of them. What a C string or UTF-8 cannot hold becomes U+FFFD.
static uint32_t read_code_point(const char **at, const char *end) {
    uint32_t high = hex4(*at + 2);
    *at += 6;
    if (high >= 0xD800 && high < 0xDC00 && end - *at >= 6 && !memcmp(*at, "\\u", 2)) {
        uint32_t low = hex4(*at + 2);
        if (low >= 0xDC00 && low < 0xE000) {
            *at += 6;
            return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
        }
    }
    return !high || (high >= 0xD800 && high < 0xE000) ? 0xFFFD : high;
}

static char *write_utf8(char *out, uint32_t point) {
    static const uint8_t lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(lead[more] | point >> 6 * more);
    while (more--) *out++ = (char)(0x80 | (point >> 6 * more & 0x3F));
    return out;
}

const char *sg_json_string(sg_json value, const char *otherwise) {
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    if (!starts(value, '"')) return otherwise;
    char *text = sg_allocate(value.len), *out = text;
    for (const char *at = value.ptr + 1, *end = value.ptr + value.len - 1; at < end;) {
        if (*at != '\\') {
            *out++ = *at++;
        } else if (at[1] == 'u' && end - at >= 6) {
            out = write_utf8(out, read_code_point(&at, end));
        } else {
            const char *letter = strchr(letters, at[1]);
            *out++ = letter ? meanings[letter - letters] : at[1];
            at += 2;
        }
    }
    return text;
}

// The text of a number, with a NUL after it. NULL for a value of another type.
static const char *number_text(sg_json value) {
    if (!value.len || !(*value.ptr == '-' || isdigit((unsigned char)*value.ptr))) return NULL;
    return memcpy(sg_allocate(value.len), value.ptr, value.len);
}

double sg_json_number(sg_json value, double otherwise) {
    const char *text = number_text(value);
    return text ? strtod(text, NULL) : otherwise;
}

bool sg_json_integer(sg_json value, int64_t *integer) {
    const char *at = number_text(value);
    if (!at) return false;
    int sign = *at == '-' ? -1 : 1;
    if (sign < 0) at++;
    const char *end = at + strcspn(at, "eE");
    // How many digits are before the point, once the exponent has moved it.
    int64_t places = (int64_t)strcspn(at, ".eE") + (*end ? strtol(end + 1, NULL, 10) : 0);
    int64_t sum = 0;
    for (; at < end || (sum && places > 0); places--) {
        if (*at == '.') at++;
        int digit = at < end ? sign * (*at++ - '0') : 0;
        if (places <= 0 && digit) return false;
        if (places > 0 && (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, digit, &sum))) return false;
    }
    *integer = sum;
    return true;
}

bool sg_json_bool(sg_json value, bool otherwise) { return starts(value, 't') || (otherwise && !starts(value, 'f')); }

const char *sg_json_quote(const char *text) {
    char *quoted = sg_allocate(6 * strlen(text) + 2), *out = quoted;
    *out++ = '"';
    for (; *text; text++) {
        if (*text == '"' || *text == '\\') *out++ = '\\';
        if ((unsigned char)*text < ' ') out += sprintf(out, "\\u%04x", *text);
        else *out++ = *text;
    }
    *out = '"';
    return quoted;
}
