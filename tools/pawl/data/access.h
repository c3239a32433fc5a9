/* tools/pawl/data/access.h: the ACLs of nodes that are exported and imported. A name here is as the
 * cell shows it: an ACL file's, and then each principal that has a grant, after a "+". */
#pragma once

#include "common/base/buffer.h"
#include "tools/pawl/data/entry.h"
#include "tools/pawl/files/acl_list.h"

enum access_mode {
    ACCESS_NARROW, /* Allow only those whom both the input and the parent allow. */
    ACCESS_EXACT,  /* Those whom the input allows. */
    ACCESS_INHERIT /* Those whom the parent allows. */
};

struct access_rules {
    enum access_mode mode;
    /* Whether the file "everyone" allows all. Emptying it is how an open cell is closed. */
    bool source_is_open, target_is_open;
};

/* Whether this cell's "everyone" is known to allow all. */
bool access_everyone_is_all(const struct invocation *call);
bool access_name_is_valid(struct text name, bool may_have_grants);
/* The name for a node that had `source`, beneath one that has `parent`, for the caller to free. */
char *access_choose(const struct access_rules *rules, const char *source, const char *parent);
/* Whether `name` allows nobody whom `source` did not. */
bool access_is_within(const struct access_rules *rules, const char *name, const char *source);
/* Gives a node that has no children those names, in several changes. */
enum pawl_status access_set_names(struct pawl_session *session, const char *path,
                                  char *const names[ACL_NAMES]);

/* An ACL list as bytes, which are equal if the lists are. The list that is read borrows them. */
void access_list_append(struct buffer *packed, const struct pawl_acl_entry *entry);
void access_list_read(struct bytes packed, struct acl_list *list);
