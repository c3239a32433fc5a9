/* common/wire/frame.h: finds where a MessagePack value ends, allocating nothing. msgpack-c
 * allocates whatever count an array declares, so no bytes reach it before they have passed here. */
#pragma once

#include "common/base/bytes.h"

/* Values in one frame, nested ones included. The largest transaction's result has half as many. */
#define FRAME_MAX_ELEMENTS ((size_t)512 * 1024)

enum frame_state {
    FRAME_COMPLETE,
    FRAME_PARTIAL,
    FRAME_MALFORMED,
    FRAME_TOO_LARGE,
};

/* Progress through a partial frame, so that each byte is visited once. Starts zeroed. */
struct frame_scanner {
    size_t offset;   /* Where the next value starts; may lie past the bytes that have come. */
    size_t visited;  /* Values passed. */
    size_t children; /* Values that the arrays and maps among them declared. */
};

/* `input` starts at the frame's first byte, and only grows between calls. When the frame is
 * complete, stores its size and resets the scanner for the next. */
enum frame_state frame_scan(struct frame_scanner *scanner, struct bytes input, size_t max_size,
                            size_t *size);
