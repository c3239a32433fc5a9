#include "common/base/duration.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    uint64_t scale;
};

/* Each table starts with the units that are printed, largest first, down to a scale of one. */
static const struct unit duration_units[] = {
    {"d", 86400000}, {"h", 3600000}, {"m", 60000},  {"s", 1000}, {"ms", 1},
    {"", 1000},      {"min", 60000}, {"sec", 1000}, {NULL, 0},
};

static const struct unit size_units[] = {
    {"TiB", 1ULL << 40},
    {"GiB", 1 << 30},
    {"MiB", 1 << 20},
    {"KiB", 1 << 10},
    {"B", 1},
    {"", 1},
    {"T", 1ULL << 40},
    {"G", 1 << 30},
    {"M", 1 << 20},
    {"K", 1 << 10},
    {"kB", 1000},
    {"MB", 1000000},
    {"GB", 1000000000},
    {"TB", 1000000000000},
    {NULL, 0},
};

static const struct unit no_units[] = {{"", 1}, {NULL, 0}};

static const char spaces[] = " \t";

static uint64_t find_scale(const struct unit *units, const char *rest)
{
    rest += strspn(rest, spaces);
    size_t size = strcspn(rest, spaces);
    if (rest[size + strspn(rest + size, spaces)] != '\0') return 0;
    for (; units->name != NULL; units++)
        if (strlen(units->name) == size && strncasecmp(units->name, rest, size) == 0) break;
    return units->scale;
}

/* Whole-number arithmetic, since strtod follows the locale and rounds. */
static bool parse(const char *string, const struct unit *units, uint64_t *result)
{
    enum {
        MAX_DIGITS = 24
    };
    unsigned __int128 digits = 0;
    unsigned __int128 divisor = 1;
    int digit_count = 0;
    bool past_point = false;
    for (string += strspn(string, spaces);; string++) {
        if (*string == '.' && !past_point) {
            past_point = true;
            continue;
        }
        if (!isdigit((unsigned char)*string)) break;
        if (++digit_count > MAX_DIGITS) return false;
        digits = digits * 10 + (unsigned)(*string - '0');
        if (past_point) divisor *= 10;
    }
    uint64_t scale = find_scale(units, string);
    if (digit_count == 0 || scale == 0) return false;
    unsigned __int128 value = (digits * scale + divisor - 1) / divisor;
    if (value > UINT64_MAX) return false;
    *result = (uint64_t)value;
    return true;
}

static struct quantity_text format(uint64_t value, const struct unit *unit)
{
    struct quantity_text result;
    uint64_t whole = value / unit->scale;
    unsigned tenths = (unsigned)(value % unit->scale * 10 / unit->scale) % 10;
    if (tenths == 0)
        snprintf(result.text, sizeof result.text, "%" PRIu64 "%.3s", whole, unit->name);
    else
        snprintf(result.text, sizeof result.text, "%" PRIu64 ".%u%.3s", whole, tenths, unit->name);
    return result;
}

bool duration_parse(const char *string, uint64_t *duration_ms)
{
    /* Leaves room to add any duration to a clock, even in microseconds. */
    const uint64_t max_ms = UINT64_MAX / 4000;
    uint64_t value = 0;
    if (!parse(string, duration_units, &value) || value > max_ms) return false;
    *duration_ms = value;
    return true;
}

struct quantity_text duration_format(uint64_t duration_ms)
{
    if (duration_ms == 0) return (struct quantity_text){"0s"};
    const struct unit *unit = duration_units;
    while (unit->scale > 1 && (duration_ms < unit->scale || duration_ms % (unit->scale / 10) != 0))
        unit++;
    return format(duration_ms, unit);
}

bool size_parse(const char *string, uint64_t *size_bytes)
{
    return parse(string, size_units, size_bytes);
}

struct quantity_text size_format(uint64_t size_bytes)
{
    const struct unit *unit = size_units;
    while (unit->scale > 1 && size_bytes < unit->scale) unit++;
    return format(size_bytes, unit);
}

bool number_parse(const char *string, uint64_t *number)
{
    return strchr(string, '.') == NULL && parse(string, no_units, number);
}
