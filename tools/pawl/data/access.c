#include "tools/pawl/data/access.h"

#include "client/library/private.h"
#include "common/api/validate.h"
#include "common/wire/export_lines.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_NAME_BYTES 4096

bool access_everyone_is_all(const struct invocation *call)
{
    struct pawl_call *answer;
    enum pawl_status status = pawl_node_get(call->session, EVERYONE_FILE, NULL, &answer);
    const struct pawl_result *result = pawl_call_result(answer);
    bool is_all = export_file_allows_all(bytes_of(result->contents, result->contents_size));
    pawl_call_free(answer);
    if (status != PAWL_DENIED) return is_all;
    /* Others than administrators can tell only from the root, which is open through that file. */
    is_all = pawl_cell_status(call->client, NULL, &answer) == PAWL_OK &&
             pawl_call_result(answer)->cell->root_openness != 0;
    pawl_call_free(answer);
    return is_all;
}

/* The file, if `name` is the start of a name; a principal, if it is just past a "+". */
static struct text part_at(const char *name)
{
    return (struct text){name, strcspn(name, "+")};
}

/* The part after the one that `name` is in; NULL if there is none. */
static const char *next_grant(const char *name)
{
    const char *plus = strchr(name, '+');
    return plus != NULL ? plus + 1 : NULL;
}

static bool has_grant(const char *name, struct text principal)
{
    while ((name = next_grant(name)) != NULL)
        if (text_equal(part_at(name), principal)) return true;
    return false;
}

bool access_name_is_valid(struct text name, bool may_have_grants)
{
    if (name.size == 0 || name.size > MAX_NAME_BYTES || strlen(name.data) != name.size)
        return false;
    for (const char *part = name.data; part != NULL; part = next_grant(part))
        if (!name_is_valid(part_at(part)) || (part != name.data && !may_have_grants)) return false;
    return true;
}

static bool is_everyone(const char *name)
{
    return text_equal(part_at(name), TEXT("everyone"));
}

char *access_choose(const struct access_rules *rules, const char *source, const char *parent)
{
    bool source_allows_all = is_everyone(source) && rules->source_is_open;
    if (rules->mode == ACCESS_INHERIT || source[0] == '\0' ||
        (rules->mode == ACCESS_NARROW && source_allows_all))
        return text_copy(text_of(parent));
    bool is_unbounded =
        rules->mode == ACCESS_EXACT || (is_everyone(parent) && rules->target_is_open);
    bool has_opened = is_everyone(source) && !rules->source_is_open && rules->target_is_open;
    /* Two files cannot be combined in one name, and administrators are allowed by both. */
    bool keeps_file = !has_opened && (is_unbounded || text_equal(part_at(source), part_at(parent)));
    struct text file = keeps_file ? part_at(source) : TEXT("admin");
    char *name = memory_allocate(strlen(source) + sizeof "admin");
    char *end = mempcpy(name, file.data, file.size);
    for (const char *grant = source; (grant = next_grant(grant)) != NULL;)
        if (is_unbounded || has_grant(parent, part_at(grant)))
            end = mempcpy(end, grant - 1, part_at(grant).size + 1);
    *end = '\0';
    return name;
}

bool access_is_within(const struct access_rules *rules, const char *name, const char *source)
{
    struct access_rules narrow = *rules;
    if (narrow.mode == ACCESS_EXACT) narrow.mode = ACCESS_NARROW;
    char *common = access_choose(&narrow, source, name);
    bool is_within = strcmp(common, name) == 0;
    free(common);
    return is_within;
}

static enum pawl_status grant_each(struct pawl_session *session, const char *path, const char *name,
                                   bool to_write)
{
    enum pawl_status status = PAWL_OK;
    while (status == PAWL_OK && (name = next_grant(name)) != NULL) {
        char *principal = text_copy(part_at(name));
        struct pawl_acl grant = {principal, to_write ? principal : NULL};
        status = library_edit_acls(session, path, ACL_EDIT_GRANT, &grant, NULL, NULL);
        free(principal);
    }
    return status;
}

/* A grant to write comes with one to read, and setting a name clears its grants. So the writers go
 * first. The right to do all this goes last. */
enum pawl_status access_set_names(struct pawl_session *session, const char *path,
                                  char *const names[ACL_NAMES])
{
    char *read = text_copy(part_at(names[0])), *write = text_copy(part_at(names[1]));
    enum pawl_status status =
        pawl_node_set_acl(session, path, &(struct pawl_acl){.write = write}, NULL, NULL);
    if (status == PAWL_OK) status = grant_each(session, path, names[1], true);
    if (status == PAWL_OK)
        status = pawl_node_set_acl(session, path, &(struct pawl_acl){.read = read}, NULL, NULL);
    if (status == PAWL_OK) status = grant_each(session, path, names[0], false);
    if (status == PAWL_OK)
        status =
            pawl_node_set_acl(session, path, &(struct pawl_acl){.change = names[2]}, NULL, NULL);
    free(read);
    free(write);
    return status;
}

void access_list_append(struct buffer *packed, const struct pawl_acl_entry *entry)
{
    buffer_append(packed, &(uint8_t){(uint8_t)entry->rights}, 1);
    buffer_append(packed, entry->scheme, strlen(entry->scheme) + 1);
    buffer_append(packed, entry->id, strlen(entry->id) + 1);
}

void access_list_read(struct bytes packed, struct acl_list *list)
{
    for (list->count = 0; packed.size > 0; list->count++) {
        const char *scheme = (const char *)packed.data + 1, *id = scheme + strlen(scheme) + 1;
        list->entries[list->count] = (struct pawl_acl_entry){scheme, id, packed.data[0]};
        packed = bytes_after(packed, strlen(scheme) + strlen(id) + 3);
    }
}
