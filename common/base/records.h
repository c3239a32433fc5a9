/* common/base/records.h: where a module puts the records that it wants stored. The module owns its
 * keys and values; the cell adds a prefix, makes them durable, and hands them back in key order at
 * start-up. Both calls copy their arguments, and neither fails. */
#pragma once

#include "common/base/bytes.h"

struct record_sink {
    void (*put)(struct record_sink *sink, struct bytes key, struct bytes value);
    void (*erase)(struct record_sink *sink, struct bytes key);
};
