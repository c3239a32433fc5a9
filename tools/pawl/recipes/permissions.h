/* tools/pawl/recipes/permissions.h: who may use a local file, read for `pawl publish` and given by
 * `pawl fetch`. Where a mode and one group cannot say it exactly, they allow less, never more. */
#pragma once

#include <pawl.h>
#include <sys/stat.h>

struct permissions {
    mode_t mode;
    gid_t group;
};

/* Its mode, less any right that its POSIX ACL withholds from someone. */
struct permissions permissions_of(const char *path, const struct stat *status);
/* Takes the rights to a file or folder away from those who cannot pass the folders above it. Gives
 * the nearest one that took any, for the caller to free, or NULL. `passed` is NULL, or the real
 * path of a folder that, with those above it, is not to count. */
char *permissions_limit_to_reach(struct permissions *permissions, const char *file,
                                 const char *passed);
/* NULL if it has none. The caller frees it. */
char *permissions_group_name(gid_t group);

/* Keeps a new folder, and what is then made in it, from inheriting an ACL. Returns an errno. */
int permissions_drop_acls(const char *folder);
/* Gives an open file the mode and the group. If it cannot have the group, its own group and other
 * users get only the rights that both had, and the first such file is reported. Returns an errno.
 */
int permissions_give(int file, const struct pawl_mode *wanted);
