/* common/wire/export_lines.h: writes an export, which docs/use/data.md describes: a header, a line
 * of JSON for each node, and an end. Both a client and pawld, from a backup, write it. The lines
 * are ASCII, so that no shell's or editor's choice of encoding can alter a name or a value. */
#pragma once

#include "common/api/messages.h"
#include "common/base/buffer.h"

#define EXPORT_FORMAT 1
#define EVERYONE_FILE "/pawl/acl/everyone"

/* Whether a node belongs in an export of `root`. It must last, and /pawl is never part of "/". */
bool export_includes(struct text root, struct text path, enum pawl_lifetime lifetime);
/* Whether an ACL file with these contents has a "*". */
bool export_file_allows_all(struct bytes contents);

/* Each appends one line. */
void export_write_header(struct buffer *out, struct text root, uint64_t revision,
                         bool everyone_is_all);
void export_write_node(struct buffer *out, const struct node_entry *node, struct acl_names names);
void export_write_end(struct buffer *out, uint64_t nodes);
