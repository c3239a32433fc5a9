#include "common/api/sequencer.h"

#include "common/api/path.h"

/* Before the path, with two numbers of twenty digits. */
#define MAX_HEAD_BYTES 75

static const char digits[] = "0123456789abcdef";

static bool is_plain(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '-' && byte <= '9') || byte == '_';
}

static char *put_text(char *out, struct text text)
{
    return (char *)memcpy(out, text.data, text.size) + text.size;
}

static char *put_decimal(char *out, uint64_t number)
{
    char text[20], *end = text + sizeof text, *start = end;
    do {
        *--start = digits[number % 10];
        number /= 10;
    } while (number > 0);
    return put_text(out, (struct text){start, (size_t)(end - start)});
}

/* Every replica does this for every grant, and printf would take a quarter of the grant's time. */
void sequencer_write(struct buffer *out, const struct sequencer *sequencer)
{
    char *start = (char *)buffer_reserve(out, MAX_HEAD_BYTES + 3 * sequencer->path.size + 1);
    char *next = put_text(start, TEXT("pawl1:"));
    for (int shift = 60; shift >= 0; shift -= 4) *next++ = digits[(sequencer->cell >> shift) & 15];
    *next++ = ':';
    next = put_decimal(next, sequencer->instance);
    next = put_text(next, sequencer->mode == PAWL_SHARED ? TEXT(":shared:") : TEXT(":exclusive:"));
    next = put_decimal(next, sequencer->token);
    *next++ = ':';
    struct text path = sequencer->path;
    for (size_t i = 0; i < path.size; i++) {
        uint8_t byte = (uint8_t)path.data[i];
        if (is_plain((char)byte))
            *next++ = (char)byte;
        else
            next = put_text(next,
                            (struct text){(char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3});
    }
    *next = '\0';
    out->size += (size_t)(next - start);
}

/* Takes the text up to the next colon off the front of `rest`. */
static struct text take_field(struct text *rest)
{
    size_t size = 0;
    while (size < rest->size && rest->data[size] != ':') size++;
    struct text field = {rest->data, size};
    *rest = bytes_text(bytes_after(text_bytes(*rest), size + 1));
    return field;
}

/* Garbage gives some number, which then fails the comparison with its own spelling. */
static uint64_t number_of(struct text text, uint64_t base)
{
    uint64_t number = 0;
    for (size_t i = 0; i < text.size; i++)
        number = number * base + (uint64_t)(text.data[i] - (text.data[i] >= 'a' ? 'a' - 10 : '0'));
    return number;
}

static struct text unescape(struct text text, char path[PAWL_MAX_PATH])
{
    size_t size = 0;
    for (size_t i = 0; i < text.size && size < PAWL_MAX_PATH; i++) {
        bool escaped = text.data[i] == '%' && i + 2 < text.size;
        path[size++] = (char)(escaped ? number_of((struct text){text.data + i + 1, 2}, 16)
                                      : (uint8_t)text.data[i]);
        if (escaped) i += 2;
    }
    return (struct text){path, size};
}

bool sequencer_parse(struct text text, struct sequencer *sequencer, char path[PAWL_MAX_PATH])
{
    struct text rest = text;
    take_field(&rest);
    sequencer->cell = number_of(take_field(&rest), 16);
    sequencer->instance = number_of(take_field(&rest), 10);
    sequencer->mode = text_equal(take_field(&rest), TEXT("shared")) ? PAWL_SHARED : PAWL_EXCLUSIVE;
    sequencer->token = number_of(take_field(&rest), 10);
    sequencer->path = unescape(rest, path);
    if (path_problem(sequencer->path, false) != NULL) return false;

    struct buffer spelling = {0};
    sequencer_write(&spelling, sequencer);
    bool same = bytes_equal(buffer_bytes(&spelling), text_bytes(text));
    buffer_free(&spelling);
    return same;
}
