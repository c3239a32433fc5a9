/* What the programs that test ordered state share. Any surprise ends the program with status 1. */
#pragma once

#include <inttypes.h>
#include <pawl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (condition) break;                                                                      \
        fprintf(stderr, "%s:%d: %s; last message: %s\n", __FILE__, __LINE__, #condition,           \
                pawl_message());                                                                   \
        _exit(1);                                                                                  \
    } while (0)
#define MUST(call) REQUIRE((call) == PAWL_OK)
#define SAY(...) dprintf(STDOUT_FILENO, __VA_ARGS__)

struct name {
    char text[256];
};

static inline uint64_t number_in(const char *text)
{
    return strtoull(text, NULL, 10);
}

static inline struct name numbered(const char *prefix, uint64_t number)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%s%" PRIu64, prefix, number);
    return name;
}

static inline struct pawl_session *connected(void)
{
    struct pawl_session *session;
    MUST(pawl_connect(NULL, NULL, &session));
    return session;
}
