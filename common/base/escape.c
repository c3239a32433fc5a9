#include "common/base/escape.h"

static bool is_safe(uint32_t character)
{
    bool is_control = character < 0x20 || (character >= 0x7f && character <= 0x9f);
    bool moves_text = (character >= 0x2028 && character <= 0x202e) ||
                      (character >= 0x2066 && character <= 0x2069);
    return !is_control && !moves_text;
}

static void append_escaped(struct buffer *buffer, uint8_t byte)
{
    if (byte == '\n' || byte == '\r' || byte == '\t')
        buffer_format(buffer, "\\%c", byte == '\n' ? 'n' : byte == '\r' ? 'r' : 't');
    else
        buffer_format(buffer, "\\x%02x", byte);
}

void escape_append(struct buffer *buffer, struct text text)
{
    while (text.size > 0) {
        uint32_t character = 0;
        size_t size = text_next_character(text, &character);
        if (size > 0 && is_safe(character)) {
            buffer_append(buffer, text.data, size);
        } else {
            /* The rest of an unsafe character is malformed on its own, and follows suit. */
            append_escaped(buffer, (uint8_t)text.data[0]);
            size = 1;
        }
        text = bytes_text(bytes_after(text_bytes(text), size));
    }
    *buffer_reserve(buffer, 1) = '\0';
}

char *escape_copy(struct text text)
{
    struct buffer copy = {0};
    escape_append(&copy, text);
    return (char *)copy.data;
}
