/* tools/pawl/data/entry.h: a node that an import is to make, whichever format it came from. */
#pragma once

#include "common/base/bytes.h"

#include <pawl_types.h>

/* The ACL names for reading, writing and changing, in that order. */
#define ACL_NAMES 3

struct import_facts {
    uint64_t ttl_ms;
    uint64_t children_created;
    enum pawl_lifetime lifetime;
    bool is_directory;
    bool is_null;
    bool is_key;       /* Of etcd or Consul, so that having children makes it a directory. */
    bool is_implied;   /* The input has only nodes beneath it. */
    bool is_ambiguous; /* The input has it twice. */
    bool has_children;
};

struct import_entry {
    struct import_facts facts;
    const char *path;             /* In the cell. */
    const char *names[ACL_NAMES]; /* Empty if the input gives none. */
    struct bytes list;            /* As access_list_append makes it. */
    struct bytes contents;
};
