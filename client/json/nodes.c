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

void node_fields(struct json_fields *node, struct text path, const struct pawl_stat *stat)
{
    fields_span(node, "path", path);
    fields_span(node, "kind", text_of(kind_name(stat->kind)));
    if (stat->instance == 0) {
        fields_flag(node, "denied", true);
        return;
    }
    fields_span(node, "lifetime", text_of(lifetime_name(stat->lifetime)));
    if (stat->owner != 0) fields_number(node, "owner", stat->owner);
    if (stat->ttl_ms != 0) fields_number(node, "ttl_ms", stat->ttl_ms);
    fields_number(node, "instance", stat->instance);
    fields_number(node, "revision", stat->revision);
    fields_number(node, "children_revision", stat->children_revision);
    fields_number(node, "content_generation", stat->content_generation);
    fields_number(node, "lock_generation", stat->lock_generation);
    fields_number(node, "acl_generation", stat->acl_generation);
    fields_number(node, "length", stat->length);
    fields_span(node, "checksum", text_of(hex_words(stat->checksum).text));
    fields_number(node, "child_count", stat->child_count);
    fields_number(node, "children_created", stat->children_created);
    fields_span(node, "created_at", text_of(time_words(stat->created_ms / 1000).text));
    fields_span(node, "modified_at", text_of(time_words(stat->modified_ms / 1000).text));
    if (stat->writer_size > 0)
        fields_span(node, "writer", (struct text){stat->writer, stat->writer_size});
    if ((stat->marks & PAWL_IS_NULL) != 0) fields_flag(node, "null", true);
    if ((stat->marks & PAWL_HAS_ACL_LIST) != 0) fields_flag(node, "has_acl_list", true);
}

json_t *node_json_at(struct text path, const struct pawl_stat *stat)
{
    struct json_fields node = {json_object()};
    node_fields(&node, path, stat);
    return node.object;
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
