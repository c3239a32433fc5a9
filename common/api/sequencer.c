#include "common/api/sequencer.h"

#include "common/api/path.h"

#include <inttypes.h>

static const char digits[] = "0123456789abcdef";

static bool is_plain(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '-' && byte <= '9') || byte == '_';
}

void sequencer_write(struct buffer *out, const struct sequencer *sequencer)
{
    buffer_format(out, "pawl1:%016" PRIx64 ":%" PRIu64 ":%s:%" PRIu64 ":", sequencer->cell,
                  sequencer->instance, sequencer->mode == PAWL_SHARED ? "shared" : "exclusive",
                  sequencer->token);
    for (size_t i = 0; i < sequencer->path.size; i++) {
        uint8_t byte = (uint8_t)sequencer->path.data[i];
        char escaped[] = {'%', digits[byte >> 4], digits[byte & 15]};
        if (is_plain((char)byte))
            buffer_append(out, &byte, 1);
        else
            buffer_append(out, escaped, sizeof escaped);
    }
    *buffer_reserve(out, 1) = '\0';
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
