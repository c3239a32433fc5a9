/* gateways/zookeeper/import/logins.h: a file of digest logins, one USER:PASSWORD a line. Blank
 * lines, lines that start with "#", CRLF and a byte order mark are ignored. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/memory.h"

struct logins {
    ARRAY_OF(struct text) all;
    struct buffer file;
};

/* Returns NULL, or a message for the caller to free, which never quotes the file. Either way the
 * caller ends with logins_free, which also accepts zeroed logins. */
char *logins_read(const char *path, struct logins *logins);
void logins_free(struct logins *logins);
