#include "common/base/bytes.h"

#include "common/base/memory.h"

int bytes_compare(struct bytes left, struct bytes right)
{
    size_t common = left.size < right.size ? left.size : right.size;
    int order = common > 0 ? memcmp(left.data, right.data, common) : 0;
    return order != 0 ? order : (left.size > right.size) - (left.size < right.size);
}

char *text_copy(struct text text)
{
    char *copy = memory_allocate(text.size + 1);
    if (text.size > 0) memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

/* glibc's decoders follow the locale, which a library may not set and a replica may not depend on.
 */
size_t text_next_character(struct text text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *data = (const uint8_t *)text.data;
    if (text.size == 0) return 0;
    *character = data[0];
    if (data[0] < 0x80) return 1;
    if (data[0] < 0xc0 || data[0] >= 0xf8) return 0;

    size_t size = 2 + (data[0] >= 0xe0) + (data[0] >= 0xf0);
    if (size > text.size) return 0;
    uint32_t value = data[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((data[i] & 0xc0) != 0x80) return 0;
        value = value << 6 | (data[i] & 0x3fU);
    }
    if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000)) return 0;
    *character = value;
    return size;
}

static bool is_well_formed(struct text text, bool allow_controls)
{
    while (text.size > 0) {
        uint32_t character = (uint8_t)text.data[0];
        size_t size = character < 0x80 ? 1 : text_next_character(text, &character);
        bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
        if (size == 0 || (control && !allow_controls)) return false;
        text = (struct text){text.data + size, text.size - size};
    }
    return true;
}

bool text_is_utf8(struct text text)
{
    return is_well_formed(text, true);
}

bool text_is_printable(struct text text)
{
    return is_well_formed(text, false);
}
