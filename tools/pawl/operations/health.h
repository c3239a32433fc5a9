/* tools/pawl/operations/health.h: what the replicas' reports add up to. */
#pragma once

#include <jansson.h>
#include <pawl.h>
#include <stdbool.h>

struct health {
    size_t voters;
    size_t live_voters;
    size_t spare;      /* How many more voters can fail with the cell still working. */
    uint64_t revision; /* The highest that any replica has applied. */
    /* Lists of sentences, each with its remedy. A problem fails --check; a warning does not. */
    json_t *problems;
    json_t *warnings;
};

/* `own_expiry_s` is that of the caller's certificate, or zero. The caller ends with health_free. */
struct health health_assess(const struct pawl_cell *cell, uint64_t own_expiry_s, uint64_t now_s);
void health_free(struct health *health);
