// Implements plain.wit on the canonical ABI. Each function changes its input, so that an error in reading an argument
// cannot cancel out against the same error in writing the result.

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define TOP(name) __attribute__((export_name(name)))
#define SHAPES(name) __attribute__((export_name("example:plain/shapes#" name)))
#define RETURN(type, ...) return memcpy(malloc(sizeof(type)), &(type){__VA_ARGS__}, sizeof(type))

typedef struct { void *ptr; size_t len; } slice;
typedef struct { int32_t x, y; } point;
typedef struct { uint8_t tag; union { double radius; point corner; }; } shape;
typedef struct { uint8_t a; uint16_t b; uint32_t c; uint64_t d; } integers;
typedef struct { float a; double b; } floats;
typedef struct { bool tag; uint32_t value; } tagged;
typedef struct { bool some; tagged inner; } nested;
typedef struct { bool failed; union { uint32_t value; slice error; }; } quotient;

static slice text(char *literal) { return (slice){literal, strlen(literal)}; }

TOP("cabi_realloc") void *cabi_realloc(void *old, size_t old_size, size_t align, size_t size) {
    return realloc(old_size ? old : NULL, size + 1);
}

TOP("name") slice *name(void) { RETURN(slice, "top", 3); }
TOP("idle") void idle(void) {}
TOP("invert") bool invert(bool flag) { return !flag; }

TOP("increment") integers *increment(uint32_t a, uint32_t b, uint32_t c, uint64_t d) {
    RETURN(integers, a + 1, b + 1, c + 1, d + 1);
}

TOP("decrement") integers *decrement(uint32_t a, uint32_t b, uint32_t c, uint64_t d) {
    RETURN(integers, a - 1, b - 1, c - 1, d - 1);
}

TOP("halve") floats *halve(float a, double b) { RETURN(floats, a / 2, b / 2); }
TOP("next-char") uint32_t next_char(uint32_t letter) { return letter + 1; }

TOP("shout") slice *shout(unsigned char *letters, size_t len) {
    for (size_t i = 0; i < len; i++) letters[i] = toupper(letters[i]);
    RETURN(slice, letters, len);
}

TOP("reverse") slice *reverse(slice *words, size_t len) {
    slice *reversed = calloc(len + 1, sizeof(slice));
    for (size_t i = 0; i < len; i++) reversed[i] = words[len - 1 - i];
    RETURN(slice, reversed, len);
}

TOP("twice") tagged *twice(bool some, uint32_t count) { RETURN(tagged, some, 2 * count); }

TOP("twice-nested") nested *twice_nested(bool outer, bool inner, uint32_t count) {
    RETURN(nested, outer, {inner, 2 * count});
}

TOP("swap-sides") slice *swap_sides(tagged *outcomes, size_t len) {
    for (size_t i = 0; i < len; i++) outcomes[i].tag = !outcomes[i].tag;
    RETURN(slice, outcomes, len);
}

TOP("divide") quotient *divide(uint32_t dividend, uint32_t divisor) {
    if (!divisor) RETURN(quotient, true, .error = text("Cannot divide by zero."));
    RETURN(quotient, false, .value = dividend / divisor);
}

SHAPES("name") slice *shapes_name(void) { RETURN(slice, "shapes", 6); }
SHAPES("mirror") point *mirror(int32_t x, int32_t y) { RETURN(point, -x, -y); }
SHAPES("next-color") uint32_t next_color(uint32_t color) { return (color + 1) % 3; }
SHAPES("other-styles") uint32_t other_styles(uint32_t style) { return ~style & 7; }

// The cases share their scalars: `first` holds the bits of a radius, or a corner's x.
SHAPES("grow") shape *grow(uint32_t tag, uint64_t first, int32_t y) {
    double radius;
    memcpy(&radius, &first, sizeof radius);
    if (tag == 1) RETURN(shape, 1, .radius = 2 * radius);
    RETURN(shape, tag, .corner = {2 * (int32_t)first, 2 * y});
}

__attribute__((import_module("[export]example:plain/shapes"), import_name("[resource-new]counter")))
uint32_t counter_handle(uint32_t count);

SHAPES("[constructor]counter") uint32_t counter(void) { return counter_handle(0); }
SHAPES("peek") uint32_t peek(uint32_t count) { return count; }
