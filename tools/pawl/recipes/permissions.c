#include "tools/pawl/recipes/permissions.h"

#include "common/base/bytes.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"

#include <endian.h>
#include <errno.h>
#include <grp.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_ACL "system.posix_acl_access"
#define DEFAULT_ACL "system.posix_acl_default"
#define NO_GROUP ((gid_t)-1)

static mode_t group_rights(mode_t mode)
{
    return (mode & S_IRWXG) >> 3;
}

static mode_t other_rights(mode_t mode)
{
    return mode & S_IRWXO;
}

static mode_t with_rights(mode_t mode, mode_t group, mode_t other)
{
    return (mode & ~(mode_t)(S_IRWXG | S_IRWXO)) | group << 3 | other;
}

/* With an ACL, the mode's group bits are only a mask over its entries. Whoever an entry names would
 * fall under the group's or the others' bits once the ACL is gone. */
struct permissions permissions_of(const char *path, const struct stat *status)
{
    static struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[XATTR_SIZE_MAX / sizeof(struct posix_acl_xattr_entry)];
    } acl;
    bool has_acl = getxattr(path, ACCESS_ACL, NULL, 0) > 0;
    ssize_t size = has_acl ? getxattr(path, ACCESS_ACL, &acl, sizeof acl) : 0;
    size_t count = size > 0 ? ((size_t)size - sizeof acl.header) / sizeof *acl.entries : 0;
    mode_t mask = group_rights(status->st_mode);
    mode_t group = mask, other = other_rights(status->st_mode);
    for (size_t i = 0; i < count; i++) {
        unsigned tag = le16toh(acl.entries[i].e_tag);
        mode_t rights = le16toh(acl.entries[i].e_perm) & mask;
        if (tag == ACL_USER || tag == ACL_GROUP_OBJ) group &= rights;
        if (tag == ACL_USER || tag == ACL_GROUP) other &= rights;
    }
    return (struct permissions){with_rights(status->st_mode, group, other), status->st_gid};
}

static struct permissions behind(struct permissions inner, struct permissions gate)
{
    bool group_passes = (gate.mode & S_IXGRP) != 0, others_pass = (gate.mode & S_IXOTH) != 0;
    if (group_passes && others_pass) return inner;
    mode_t rights = group_passes ? group_rights(inner.mode) : 0;
    if (gate.group != inner.group) rights &= other_rights(inner.mode);
    return (struct permissions){with_rights(inner.mode, rights, 0), gate.group};
}

static bool is_at_or_above(const char *folder, const char *path)
{
    size_t size = strlen(folder);
    return strncmp(folder, path, size) == 0 &&
           (size == 1 || path[size] == '/' || path[size] == '\0');
}

char *permissions_limit_to_reach(struct permissions *permissions, const char *file,
                                 const char *passed)
{
    char *path = realpath(file, NULL), *nearest = NULL;
    if (path == NULL) {
        /* We are inside a folder that we could not pass ourselves. */
        *permissions = behind(*permissions, (struct permissions){0});
        return text_copy(TEXT("a folder above it"));
    }
    while (strcmp(path, "/") != 0) {
        char *slash = strrchr(path, '/');
        slash[slash == path] = '\0';
        if (passed != NULL && is_at_or_above(path, passed)) break;
        struct stat status;
        struct permissions gate = {0};
        if (stat(path, &status) == 0) gate = permissions_of(path, &status);
        mode_t former = permissions->mode;
        *permissions = behind(*permissions, gate);
        if (permissions->mode != former && nearest == NULL) nearest = text_copy(text_of(path));
    }
    free(path);
    return nearest;
}

/* Here and below the last answer is kept, since most files share a group and a look-up may have to
 * ask a directory server. */
char *permissions_group_name(gid_t group)
{
    static gid_t last = NO_GROUP;
    static char *name;
    if (group != last) {
        const struct group *entry = getgrgid(group);
        free(name);
        name = entry != NULL ? text_copy(text_of(entry->gr_name)) : NULL;
        last = group;
    }
    return name != NULL ? text_copy(text_of(name)) : NULL;
}

static gid_t group_named(const char *name)
{
    static char *last;
    static gid_t group;
    if (last == NULL || strcmp(name, last) != 0) {
        const struct group *entry = getgrnam(name);
        group = entry != NULL ? entry->gr_gid : NO_GROUP;
        free(last);
        last = entry != NULL ? text_copy(text_of(name)) : NULL;
    }
    return group;
}

int permissions_drop_acls(const char *folder)
{
    const char *const kinds[] = {DEFAULT_ACL, ACCESS_ACL};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (getxattr(folder, kinds[i], NULL, 0) > 0 && removexattr(folder, kinds[i]) < 0)
            return errno;
    return 0;
}

/* NULL if the file now has the group; else why not. */
static const char *give_group(int file, const char *name)
{
    if (name == NULL) return "it was published with no group's name";
    gid_t group = group_named(name);
    if (group == NO_GROUP) return "this host has no such group";
    return fchown(file, (uid_t)-1, group) < 0 ? "this user may not give files to it" : NULL;
}

int permissions_give(int file, const struct pawl_mode *wanted)
{
    static bool has_reported;
    mode_t mode = wanted->mode, common = group_rights(mode) & other_rights(mode);
    const char *obstacle =
        group_rights(mode) != other_rights(mode) ? give_group(file, wanted->group) : NULL;
    if (obstacle != NULL) mode = with_rights(mode, common, common);
    if (obstacle != NULL && !has_reported) {
        report_note("./%s gets mode %o, not %o, since it cannot have its group%s%s: %s; the same "
                    "goes for any other such file",
                    wanted->name, mode, wanted->mode, wanted->group != NULL ? " " : "",
                    wanted->group != NULL ? wanted->group : "", obstacle);
        has_reported = true;
    }
    return fchmod(file, mode) < 0 ? errno : 0;
}
