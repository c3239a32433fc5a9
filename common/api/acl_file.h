/* common/api/acl_file.h: the files in /pawl/acl, which list principals one a line, and the roles
 * that some of those files give. */
#pragma once

#include "common/base/buffer.h"

#define RESERVED_DIRECTORY "/pawl"
#define ACL_DIRECTORY RESERVED_DIRECTORY "/acl"
#define ADMINISTRATOR "admin"

/* An administrator may do all that these allow, but for acting for others. */
enum role {
    ROLE_AUDIT,   /* Reads the whole audit trail. */
    ROLE_BACKUP,  /* Takes backups. */
    ROLE_GATEWAY, /* Acts for callers, and vouches for ip and x509 credentials. */
    ROLE_MONITOR, /* Lists everyone's sessions, locks and quotas. */
    ROLE_COUNT,
};

/* Such as "role.backup", and "backup". */
const char *role_file_name(enum role role);
const char *role_name(enum role role);

/* The file's lines, without a byte order mark. */
struct text acl_file_lines(struct bytes file);
/* Takes a line off the front of `rest`, and returns it without its comment and spacing. */
struct text acl_file_take_line(struct text *rest);
/* Fills `names` with a struct text for each name that the file lists, "*" included: in order, and
 * each once. */
void acl_file_list_names(struct bytes file, struct buffer *names);
/* The order of those names, for qsort and bsearch. */
int acl_file_compare_names(const void *left, const void *right);
