/* tools/pawl/setup/external.h: the folders of a cell with an external CA. They are those of
 * layout.h less the keys and certificates, which the operator adds. Calls that return an int give
 * an exit status, and have reported any failure. */
#pragma once

#include "tools/pawl/setup/layout.h"

/* Zeroed, the cell has a CA of its own. */
struct external_ca {
    struct buffer trusted; /* As PEM. */
    char *uri_prefix;      /* NULL if clients are known by their common names. */
};

/* The caller ends with external_ca_free either way. */
int external_ca_open(struct external_ca *ca, const char *bundle, const char *uri_prefix);
void external_ca_free(struct external_ca *ca);

static inline bool external_ca_is_used(const struct external_ca *ca)
{
    return ca->trusted.size > 0;
}

/* These fill a folder that exists. A replica's still needs its data. */
int external_layout_administrator(const char *folder, const struct external_ca *ca,
                                  const struct roster *roster, const char *principal);
int external_layout_replica(const char *folder, const struct external_ca *ca, uint64_t cell,
                            uint32_t replica);
/* Whether external_layout_administrator wrote that file. */
bool external_is_administrators(const char *config);
/* Whom external_layout_replica wrote that folder for; zeroed if it did not. */
struct identity external_replica_in(const char *folder);
/* Says what the operator must add to a replica's folder. */
void external_print_needs(const char *folder, const char *address);
