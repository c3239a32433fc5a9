/* common/base/bytes.h: views of memory that someone else owns. `bytes` is any data and `text` is
 * meant to be read; neither has a terminator. Zeroed, each is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

struct text {
    const char *data;
    size_t size;
};

#define TEXT(literal) ((struct text){"" literal, sizeof(literal) - 1})
/* The two arguments of "%.*s". */
#define TEXT_ARGUMENTS(text) (int)(text).size, (text).size > 0 ? (text).data : ""

static inline struct bytes bytes_of(const void *data, size_t size)
{
    return (struct bytes){data, size};
}

/* NULL gives the empty text. */
static inline struct text text_of(const char *string)
{
    return (struct text){string, string != NULL ? strlen(string) : 0};
}

static inline struct bytes text_bytes(struct text text)
{
    return bytes_of(text.data, text.size);
}

static inline struct text bytes_text(struct bytes bytes)
{
    return (struct text){(const char *)bytes.data, bytes.size};
}

static inline struct bytes bytes_after(struct bytes bytes, size_t count)
{
    return count < bytes.size ? bytes_of(bytes.data + count, bytes.size - count)
                              : (struct bytes){0};
}

static inline bool bytes_start_with(struct bytes bytes, struct bytes prefix)
{
    return bytes.size >= prefix.size &&
           (prefix.size == 0 || memcmp(bytes.data, prefix.data, prefix.size) == 0);
}

static inline bool bytes_equal(struct bytes left, struct bytes right)
{
    return left.size == right.size && bytes_start_with(left, right);
}

static inline bool text_equal(struct text left, struct text right)
{
    return bytes_equal(text_bytes(left), text_bytes(right));
}

/* The order of memcmp, with a prefix before what extends it. */
int bytes_compare(struct bytes left, struct bytes right);
/* A terminated copy, for the caller to free. */
char *text_copy(struct text text);
/* Well-formed UTF-8: no overlong form, surrogate or value past U+10FFFF. */
bool text_is_utf8(struct text text);
/* UTF-8 with no C0 or C1 control character and no DEL. */
bool text_is_printable(struct text text);
/* Decodes the character at the start of `text`; returns its size, or 0 if it is malformed. */
size_t text_next_character(struct text text, uint32_t *character);
