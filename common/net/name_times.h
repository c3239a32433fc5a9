/* common/net/name_times.h: a text file of principals with a time each, in which a CA's folder
 * records issues and revocations. A line is a name and microseconds since 1970. Blank lines, '#'
 * comments, CRLF and a byte-order mark make no difference. A file may hold 64 MiB. Calls that
 * return `char *` return NULL, or a message for the caller to free. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct name_time {
    char *name;
    uint64_t time_us;
};

/* Zeroed, it is empty. A name may occur more than once; its latest time counts. */
struct name_times {
    struct name_time *items;
    size_t count;
    size_t capacity;
};

/* A file that is absent is empty. The caller ends with name_times_free whatever the result. */
char *name_times_read(const char *path, struct name_times *list);
/* Zero if the name is not there. */
uint64_t name_times_latest(const struct name_times *list, const char *name);
/* Raises the name's time in the file, durably. Processes that do so at once take turns. */
char *name_times_raise(const char *path, const char *name, uint64_t time_us);
void name_times_free(struct name_times *list);
