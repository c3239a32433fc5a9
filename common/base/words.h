/* common/base/words.h: ages, times and ids, as reports show them. */
#pragma once

#include <stdint.h>

/* Returned by value, to be used within one statement: `output_line("%s", age_words(ms).text)`. */
struct words {
    char text[32];
};

/* Such as "350ms", "12s", "3m20s", "5h02m" or "41d". */
struct words age_words(uint64_t duration_ms);
/* Such as "2031-04-09T17:03:22Z". */
struct words time_words(uint64_t since_1970_s);
/* 16 hex digits. */
struct words hex_words(uint64_t number);
