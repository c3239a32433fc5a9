#include "client/json/nodes.h"

#include <ctype.h>

const char *kind_name(uint32_t kind)
{
    return kind == PAWL_KIND_DIRECTORY ? "directory" : "file";
}

static const char *lifetime_name(uint32_t lifetime)
{
    static const char *const names[] = {
        [PAWL_PERMANENT] = "permanent",  [PAWL_EPHEMERAL] = "ephemeral",
        [PAWL_WITH_SESSION] = "session", [PAWL_CONTAINER] = "container",
        [PAWL_WITH_TTL] = "ttl",
    };
    return lifetime < COUNT_OF(names) ? names[lifetime] : "unknown";
}

json_t *node_json_at(struct text path, const struct pawl_stat *stat)
{
    json_t *node = json_object();
    json_put_span(node, "path", path);
    json_put_text(node, "kind", kind_name(stat->kind));
    if (stat->instance == 0) {
        json_put_flag(node, "denied", true);
        return node;
    }
    json_put_text(node, "lifetime", lifetime_name(stat->lifetime));
    if (stat->owner != 0) json_put_number(node, "owner", stat->owner);
    if (stat->ttl_ms != 0) json_put_number(node, "ttl_ms", stat->ttl_ms);
    json_put_number(node, "instance", stat->instance);
    json_put_number(node, "revision", stat->revision);
    json_put_number(node, "children_revision", stat->children_revision);
    json_put_number(node, "content_generation", stat->content_generation);
    json_put_number(node, "lock_generation", stat->lock_generation);
    json_put_number(node, "acl_generation", stat->acl_generation);
    json_put_number(node, "length", stat->length);
    json_put_text(node, "checksum", hex_words(stat->checksum).text);
    json_put_number(node, "child_count", stat->child_count);
    json_put_number(node, "children_created", stat->children_created);
    json_put_text(node, "created_at", time_words(stat->created_ms / 1000).text);
    json_put_text(node, "modified_at", time_words(stat->modified_ms / 1000).text);
    if (stat->writer_size > 0)
        json_put_span(node, "writer", (struct text){stat->writer, stat->writer_size});
    if ((stat->marks & PAWL_IS_NULL) != 0) json_put_flag(node, "null", true);
    if ((stat->marks & PAWL_HAS_ACL_LIST) != 0) json_put_flag(node, "has_acl_list", true);
    return node;
}

void json_put_stat(json_t *object, const char *path, const struct pawl_stat *stat)
{
    if (stat->instance != 0) json_object_set_new(object, "stat", node_json(path, stat));
}

const char *change_name(uint32_t type)
{
    if (type == PAWL_CREATED) return "created";
    return type == PAWL_DELETED ? "deleted" : "changed";
}

json_t *change_json(const struct change_entry *change, bool with_contents)
{
    json_t *object = json_object();
    json_put_number(object, "revision", change->revision);
    json_put_text(object, "type", change_name(change->type));
    json_put_span(object, "path", change->path);
    json_put_text(object, "kind", kind_name(change->kind));
    if (change->writer.size > 0) json_put_span(object, "writer", change->writer);
    if (with_contents && change->type != PAWL_DELETED) json_put_value(object, change->contents);
    return object;
}

static const char all_letters[] = "cdrwa";
static const uint32_t all_rights[] = {PAWL_MAY_CREATE, PAWL_MAY_DELETE, PAWL_MAY_READ,
                                      PAWL_MAY_WRITE, PAWL_MAY_ADMINISTER};

bool acl_rights_parse(const char *letters, uint32_t *rights)
{
    *rights = 0;
    for (; *letters != '\0'; letters++) {
        const char *found = strchr(all_letters, tolower((unsigned char)*letters));
        if (found == NULL) return false;
        *rights |= all_rights[found - all_letters];
    }
    return true;
}

struct words acl_rights_words(uint32_t rights)
{
    struct words letters = {""};
    char *end = letters.text;
    for (size_t i = 0; i < COUNT_OF(all_rights); i++)
        if ((rights & all_rights[i]) != 0) *end++ = all_letters[i];
    return letters;
}
