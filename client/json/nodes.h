/* client/json/nodes.h: nodes and their changes, as JSON and in the words that it uses. */
#pragma once

#include "client/json/fields.h"
#include "common/api/messages.h"
#include "common/base/words.h"

#define RIGHTS_LETTERS "letters of \"cdrwa\": create, delete, read, write and administer"

/* "file" or "directory". */
const char *kind_name(uint32_t kind);
/* "created", "changed" or "deleted". */
const char *change_name(uint32_t type);

/* The node's path and stat; or "denied", if a listing hides the stat. */
void node_fields(struct json_fields *node, struct text path, const struct pawl_stat *stat);
/* A new object with those. */
json_t *node_json_at(struct text path, const struct pawl_stat *stat);

static inline json_t *node_json(const char *path, const struct pawl_stat *stat)
{
    return node_json_at(text_of(path), stat);
}

/* Adds "stat", unless the stat is empty because nobody asked for it. */
void json_put_stat(json_t *object, const char *path, const struct pawl_stat *stat);
json_t *change_json(const struct change_entry *change, bool with_contents);

/* False unless it is made of RIGHTS_LETTERS. With none, the entry allows nothing. */
bool acl_rights_parse(const char *letters, uint32_t *rights);
struct words acl_rights_words(uint32_t rights);
