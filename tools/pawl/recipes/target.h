/* tools/pawl/recipes/target.h: where `pawl fetch` puts versions. The target NAME is a symbolic link
 * into the folder .NAME.pawl beside it, which holds the version that it points to and the one
 * before. Nothing else is written. Calls return an exit status, and have reported any failure. */
#pragma once

#include <pawl.h>

struct target {
    char *link;
    char *store;
    const char *store_name; /* The last part of `store`. */
};

/* Refuses a path that fetch did not make, and writes nothing. Free it whatever the outcome. */
int target_open(const char *path, struct target *target);
/* Looks at a version's finished folder. Anything but EXIT_DONE keeps it from being put in place. */
typedef int target_check(void *context, const char *folder);
/* Even after a power cut the link leads to all of the former version or all of this one. */
int target_install(const struct target *target, const struct pawl_set *version, target_check *check,
                   void *context);
/* Of the version that is in place, or zero if there is none. */
uint64_t target_revision(const struct target *target);
/* The link's, for the caller to free. */
char *target_absolute_path(const struct target *target);
void target_free(struct target *target);
