/* common/net/naming.h: how a cell's certificates name their holders, as the keys `authority` and
 * `principal_uri` of a config file say. docs/internals/trust.md has the design. */
#pragma once

#include "common/api/identity.h"
#include "common/base/bytes.h"

#define NAMING_EXTERNAL "external"

/* Zeroed, it stands for a cell's own CA. */
struct naming {
    bool is_external;
    const char *uri_prefix; /* NULL if a client is known by its common name. */
};

/* From the values of the two keys, either of which may be NULL. It borrows the prefix. */
struct naming naming_of(const char *authority, const char *principal_uri);
/* These two suit an ini_key's `check`. */
const char *naming_check_authority(const char *value);
const char *naming_check_prefix(const char *value);

/* Sets the name to what follows the prefix, with '@' for each '/'. False, leaving it alone, if that
 * is no principal's name, or if another URI could give the same one. */
bool naming_read_uri(const char *prefix, struct text uri, struct identity *identity);
