/* common/command/suggest.h: the word that a mistyped one was probably meant to be. */
#pragma once

#include "common/base/bytes.h"

struct suggestion {
    struct text typed;
    const char *best; /* NULL while nothing is near enough. */
    size_t distance;
};

/* Compares `spelling` with what was typed, and keeps `answer` if it is the nearest so far. */
void suggestion_consider(struct suggestion *suggestion, struct text spelling, const char *answer);
