/* common/base/ini.h: reads a config file into a struct, by a table of the keys that it may hold.
 *
 * Lines are `key = value`. Keys ignore letter case and take '-' for '_'. A byte-order mark, any
 * style of line ending, indentation, quotes around a value and [section] headings make no
 * difference. '#' or ';' starts a comment, at the start of a line or after a space. Unknown,
 * repeated, empty and missing keys are errors. A file may hold 1 MiB. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum ini_kind {
    INI_TEXT,     /* char * */
    INI_PATH,     /* char *; a relative path is taken from the file's folder */
    INI_LIST,     /* struct ini_list; the one kind whose key may repeat */
    INI_NUMBER,   /* uint64_t */
    INI_DURATION, /* uint64_t, in milliseconds */
    INI_SIZE,     /* uint64_t, in bytes */
};

struct ini_list {
    char **items;
    size_t count;
};

struct ini_key {
    const char *name;
    enum ini_kind kind;
    size_t offset; /* Of its field in the struct. */
    bool required;
    uint64_t minimum; /* For the numeric kinds. A maximum of zero means none. */
    uint64_t maximum;
    /* Optional. Returns NULL for a good value, else a constant string that says what is wrong. */
    const char *(*check)(const char *value);
};

/* Numeric fields may hold defaults beforehand; the others must be zero. Returns NULL, or a message
 * that names the file and line, is safe to print, and is the caller's to free. Either way the
 * caller ends with ini_release. */
char *ini_read(const char *path, const struct ini_key *keys, size_t key_count, void *settings);
/* The same, but a key's variable overrides the file, unless it is empty. `path` may be NULL. A
 * relative path in a variable is taken from the working folder. */
char *ini_read_with_environment(const char *path, const char *prefix, const struct ini_key *keys,
                                size_t key_count, void *settings);
/* The name of a key's variable, for the caller to free: the prefix, and the key in capitals. */
char *ini_variable(const char *prefix, const struct ini_key *key);
void ini_release(const struct ini_key *keys, size_t key_count, void *settings);
