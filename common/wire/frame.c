#include "common/wire/frame.h"

/* How a value starts: a tag, `length_size` bytes of length, then `fixed` bytes. The length counts
 * bytes if `children` is zero, and otherwise groups of that many values. */
struct layout {
    uint8_t length_size;
    uint8_t fixed;
    uint8_t children;
};

#define FIRST_TAG 0xc0
#define UNUSED_TAG 0xc1

static const struct layout layouts[32] = {
    {0, 0, 0}, {0, 0, 0}, {0, 0, 0}, {0, 0, 0},             /* nil, unused, false, true */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* bin */
    {1, 1, 0}, {2, 1, 0}, {4, 1, 0},                        /* ext */
    {0, 4, 0}, {0, 8, 0},                                   /* float */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* uint */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* int */
    {0, 2, 0}, {0, 3, 0}, {0, 5, 0}, {0, 9, 0}, {0, 17, 0}, /* fixext */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* str */
    {2, 0, 1}, {4, 0, 1},                                   /* array */
    {2, 0, 2}, {4, 0, 2},                                   /* map */
};

/* Steps over one value, not counting its children. False if its length has not all come. */
static bool step(struct frame_scanner *scanner, struct bytes input)
{
    const uint8_t *start = input.data + scanner->offset;
    uint8_t tag = start[0];
    struct layout layout = {0};
    size_t length = 0;
    if (tag >= 0x80 && tag < 0xa0) {
        layout.children = tag < 0x90 ? 2 : 1;
        length = tag & 0x0f;
    } else if (tag >= 0xa0 && tag < FIRST_TAG) {
        length = tag & 0x1f;
    } else if (tag >= FIRST_TAG && tag < 0xe0) {
        layout = layouts[tag - FIRST_TAG];
        if (input.size - scanner->offset <= layout.length_size) return false;
        for (size_t i = 1; i <= layout.length_size; i++) length = length << 8 | start[i];
    }
    /* Far past every limit, and small enough that no sum below wraps on a 32-bit machine. */
    if (length > (size_t)1 << 30) length = (size_t)1 << 30;
    scanner->offset += 1 + layout.length_size + layout.fixed + (layout.children > 0 ? 0 : length);
    scanner->children += layout.children * length;
    scanner->visited++;
    return true;
}

enum frame_state frame_scan(struct frame_scanner *scanner, struct bytes input, size_t max_size,
                            size_t *size)
{
    while (scanner->visited <= scanner->children) {
        if (scanner->offset >= input.size) return FRAME_PARTIAL;
        if (input.data[scanner->offset] == UNUSED_TAG) return FRAME_MALFORMED;
        if (!step(scanner, input)) return FRAME_PARTIAL;
        if (scanner->offset > max_size || scanner->children > FRAME_MAX_ELEMENTS)
            return FRAME_TOO_LARGE;
    }
    if (scanner->offset > input.size) return FRAME_PARTIAL;
    *size = scanner->offset;
    *scanner = (struct frame_scanner){0};
    return FRAME_COMPLETE;
}
