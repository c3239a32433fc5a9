/* handles/access/acl_name.h: an ACL name as text. It is the name of a file in /pawl/acl, followed
 * by each principal that has a grant, in byte order and after a "+": "billing+alice+bob". Grants
 * are part of the name, so they are inherited, stored and kept in the history as any name is. */
#pragma once

#include "common/base/buffer.h"

#define ACL_NAME_MAX_BYTES 4096

struct text acl_name_file(struct text name);
/* The rest of the name, for acl_name_take_grant. */
struct text acl_name_grants(struct text name);
/* Takes the first principal off `grants`; gives the empty text if there is none. */
struct text acl_name_take_grant(struct text *grants);
bool acl_name_is_valid(struct text name);
/* Appends the name with or without that grant. The result may be over the limit. */
void acl_name_with_grant(struct buffer *out, struct text name, struct text principal, bool granted);
/* Adds a grant to the end of a name that is being built. */
void acl_name_append_grant(struct buffer *out, struct text principal);
