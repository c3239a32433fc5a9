#include "common/base/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

struct words age_words(uint64_t duration_ms)
{
    struct words words;
    uint64_t seconds = duration_ms / 1000;
    uint64_t minutes = seconds / 60;
    uint64_t hours = minutes / 60;
    size_t size = sizeof words.text;
    if (seconds == 0)
        snprintf(words.text, size, "%" PRIu64 "ms", duration_ms);
    else if (minutes == 0)
        snprintf(words.text, size, "%" PRIu64 "s", seconds);
    else if (hours == 0)
        snprintf(words.text, size, "%" PRIu64 "m%02" PRIu64 "s", minutes, seconds % 60);
    else if (hours < 48)
        snprintf(words.text, size, "%" PRIu64 "h%02" PRIu64 "m", hours, minutes % 60);
    else
        snprintf(words.text, size, "%" PRIu64 "d", hours / 24);
    return words;
}

struct words time_words(uint64_t since_1970_s)
{
    struct words words = {"?"};
    time_t time = (time_t)since_1970_s;
    struct tm parts;
    if (gmtime_r(&time, &parts) != NULL)
        strftime(words.text, sizeof words.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return words;
}

struct words hex_words(uint64_t number)
{
    struct words words;
    snprintf(words.text, sizeof words.text, "%016" PRIx64, number);
    return words;
}
