#include "tools/pawl/files/acl_list.h"

#include "client/json/json.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

#include <stdlib.h>

/* The cell takes any text for a hash. A password in its place would be stored, and admit nobody. */
static bool is_user_and_hash(const char *id)
{
    const size_t sha1_in_base64 = 28;
    const char *hash = strchr(id, ':');
    return hash != NULL && strlen(++hash) == sha1_in_base64 && hash[sha1_in_base64 - 1] == '=';
}

/* The id may have colons of its own, as a digest and an IPv6 address do. */
int acl_list_from_options(const struct invocation *call, struct acl_list *list)
{
    list->count = 0;
    for (const char *text; (text = option_text_at(call, "allow", list->count)) != NULL;) {
        const char *first = strchr(text, ':'), *last = strrchr(text, ':');
        uint32_t rights;
        /* It is not quoted, since a slip may have put a password in it. */
        if (first == last || !acl_rights_parse(last + 1, &rights))
            return report_usage(
                call,
                "--allow number %zu must be SCHEME:ID:RIGHTS, where RIGHTS are " RIGHTS_LETTERS,
                list->count + 1);
        list->entries[list->count++] = (struct pawl_acl_entry){
            text_copy((struct text){text, (size_t)(first - text)}),
            text_copy((struct text){first + 1, (size_t)(last - first - 1)}), rights};
        const struct pawl_acl_entry *entry = &list->entries[list->count - 1];
        if (strcmp(entry->scheme, "digest") == 0 && !is_user_and_hash(entry->id))
            return report_usage(
                call,
                "--allow number %zu must be digest:USER:HASH:RIGHTS, where HASH is the SHA-1 of "
                "USER:PASSWORD in base64; for your own login, give auth::RIGHTS",
                list->count);
    }
    return EXIT_DONE;
}

void acl_list_free(struct acl_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free((char *)list->entries[i].scheme);
        free((char *)list->entries[i].id);
    }
}

void acl_list_give(const struct acl_list *list, struct pawl_options *options)
{
    options->acl_list = list->count > 0 ? list->entries : NULL;
    options->acl_list_count = list->count;
}

enum pawl_status acl_list_read(struct pawl_session *session, const char *path,
                               struct pawl_call **answer)
{
    return pawl_read(session, &(struct pawl_query){path, PAWL_DO_GET_ACL_LIST}, 1, NULL, answer);
}

json_t *acl_list_json(const struct pawl_node *node)
{
    json_t *list = json_array();
    for (size_t i = 0; i < node->acl_list_count; i++) {
        const struct pawl_acl_entry *entry = &node->acl_list[i];
        json_t *object = json_object();
        json_put_text(object, "scheme", entry->scheme);
        json_put_text(object, "id", entry->id);
        json_put_text(object, "rights", acl_rights_words(entry->rights).text);
        json_array_append_new(list, object);
    }
    return list;
}

static const char *part(json_t *entry, const char *key)
{
    return json_string_value(json_object_get(entry, key));
}

char *acl_entry_text(json_t *entry)
{
    char *raw =
        memory_format("%s:%s:%s", part(entry, "scheme"), part(entry, "id"), part(entry, "rights"));
    char *text = escaped(text_bytes(text_of(raw)));
    free(raw);
    return text;
}
