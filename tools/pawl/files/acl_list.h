/* tools/pawl/files/acl_list.h: ACL lists as people write them. An entry is SCHEME:ID:RIGHTS, such
 * as world:anyone:r. In JSON it is an object with "scheme", "id" and "rights". The cell judges
 * schemes and ids. */
#pragma once

#include "client/json/nodes.h"
#include "common/command/command.h"

#include <jansson.h>
#include <pawl.h>

#define OPTION_ALLOW                                                                               \
    {                                                                                              \
        "allow", ARGUMENT_TEXT, "ENTRY",                                                           \
            "an entry of its ACL list, such as world:anyone:r or auth::cdrwa; may be repeated",    \
            .repeats = true, .max_repeats = PAWL_MAX_ACL_ENTRIES                                   \
    }

struct acl_list {
    struct pawl_acl_entry entries[PAWL_MAX_ACL_ENTRIES];
    size_t count;
};

/* Reads --allow, and returns an exit status. The caller ends with acl_list_free either way. */
int acl_list_from_options(const struct invocation *call, struct acl_list *list);
void acl_list_free(struct acl_list *list);
/* Puts the list in the options, unless it is empty. They borrow it. */
void acl_list_give(const struct acl_list *list, struct pawl_options *options);

/* Reads a node's stat and list into the first node of `*answer`, for the caller to free. */
enum pawl_status acl_list_read(struct pawl_session *session, const char *path,
                               struct pawl_call **answer);
/* A new array with the list of a node that was read. */
json_t *acl_list_json(const struct pawl_node *node);
/* An entry of such an array as SCHEME:ID:RIGHTS, printable, for the caller to free. */
char *acl_entry_text(json_t *entry);
