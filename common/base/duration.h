/* common/base/duration.h: quantities as people type them. Parsing ignores letter case and spaces
 * around the number and its unit, and refuses signs, exponents and anything too large to hold. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For messages: "expected " DURATION_EXAMPLES. */
#define DURATION_EXAMPLES "a duration such as 500ms, 12s, 1.5m or 2h"
#define SIZE_EXAMPLES "a size such as 4096, 64KiB, 32MiB or 1GiB"

/* Returned by value, so that duration_format(ms).text can be an argument of printf. */
struct quantity_text {
    char text[32];
};

/* Units are ms, s, m, h and d; a bare number is seconds. Part of a millisecond rounds up. */
bool duration_parse(const char *string, uint64_t *duration_ms);
/* The largest unit that needs at most one decimal: 1500 is "1.5s". Parses back exactly. */
struct quantity_text duration_format(uint64_t duration_ms);

/* Units are B, KiB, MiB, GiB and TiB (or K, M, G, T), and the decimal kB, MB, GB and TB. */
bool size_parse(const char *string, uint64_t *size_bytes);
/* Rounded to one decimal, for people: 1536 is "1.5KiB". */
struct quantity_text size_format(uint64_t size_bytes);

/* A whole decimal number, with no unit. */
bool number_parse(const char *string, uint64_t *number);
