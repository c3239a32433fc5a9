#include "gateways/zookeeper/import/checks.h"

#include "common/api/methods.h"
#include "common/api/party.h"
#include "common/api/path.h"
#include "common/command/report.h"

/* A hash of 256 bits in base64. */
#define LONG_HASH_SIZE 44

/* Empty for an entry of another scheme. */
static struct text hash_of(const struct acl_entry *entry)
{
    if (!text_equal(entry->scheme, TEXT("digest")) || entry->id.size == 0) return TEXT("");
    const char *colon = memchr(entry->id.data, ':', entry->id.size);
    if (colon == NULL) return TEXT("");
    return (struct text){colon + 1, entry->id.size - (size_t)(colon + 1 - entry->id.data)};
}

/* The server hides all of a list's hashes or none, and none from a caller with the admin right. */
static bool hashes_are_hidden(acl_entry_array list)
{
    bool has_x = false;
    for (size_t i = 0; i < list.count; i++) {
        const struct acl_entry *entry = &list.items[i];
        struct text hash = hash_of(entry);
        if (text_equal(entry->scheme, TEXT("world")) && (entry->rights & PAWL_MAY_ADMINISTER))
            return false;
        if (hash.size > 0 && !text_equal(hash, TEXT("x"))) return false;
        has_x |= hash.size > 0;
    }
    return has_x;
}

/* Such hashes come from a server with another digestAlg. No password would match one in the cell.
 */
static bool has_long_hash(acl_entry_array list)
{
    for (size_t i = 0; i < list.count; i++) {
        struct text hash = hash_of(&list.items[i]);
        if (hash.size >= LONG_HASH_SIZE && hash.data[hash.size - 1] == '=') return true;
    }
    return false;
}

/* NULL if the cell knows them all. */
static const struct acl_entry *unknown_entry(acl_entry_array list)
{
    struct party party;
    for (size_t i = 0; i < list.count; i++)
        if (!party_parse(list.items[i].scheme, list.items[i].id, &party)) return &list.items[i];
    return NULL;
}

/* The user of an entry that gives the admin right, if we have logged in under that name. */
static struct text administrator_among(acl_entry_array list, const struct logins *logins)
{
    for (size_t i = 0; i < list.count; i++) {
        const struct acl_entry *entry = &list.items[i];
        size_t hash_size = hash_of(entry).size;
        if (hash_size == 0 || (entry->rights & PAWL_MAY_ADMINISTER) == 0) continue;
        struct bytes with_colon = bytes_of(entry->id.data, entry->id.size - hash_size);
        for (size_t j = 0; j < logins->all.count; j++)
            if (bytes_start_with(text_bytes(logins->all.items[j]), with_colon))
                return (struct text){entry->id.data, with_colon.size - 1};
    }
    return TEXT("");
}

static void check_list(const struct import_node *node, const struct logins *logins,
                       struct problems *problems)
{
    acl_entry_array list = node->list->entries;
    struct operation operation = {PAWL_DO_SET_ACL_LIST, TEXT("/node"), .acl_list = list};
    struct request request = {METHOD_TRANSACT, .transact.then = {&operation, 1}};
    struct refusal refusal;
    const struct acl_entry *unknown = unknown_entry(list);
    /* An id is never quoted, since it may be a password that was given in place of its hash. */
    if (unknown != NULL)
        problems_add(problems, PROBLEM_LIST, node->path,
                     "Pawl cannot use entry %zu, of the scheme %.*s",
                     (size_t)(unknown - list.items) + 1, TEXT_ARGUMENTS(unknown->scheme));
    else if (list.count == 0)
        problems_add(problems, PROBLEM_LIST, node->path, "the list is empty");
    else if (request_validate(&request, &refusal) != PAWL_OK)
        problems_add(problems, PROBLEM_LIST, node->path, "%.*s",
                     TEXT_ARGUMENTS(refusal.failure.message));
    else if (has_long_hash(list))
        problems_add(problems, PROBLEM_LIST, node->path, "a digest is not SHA-1");
    if (!hashes_are_hidden(list)) return;
    struct text user = administrator_among(list, logins);
    if (user.size > 0)
        problems_add(problems, PROBLEM_WRONG_PASSWORD, node->path,
                     "%.*s may administer it, but not with that password", TEXT_ARGUMENTS(user));
    else
        problems_add(problems, PROBLEM_HIDDEN_HASH, node->path, "no login may administer it");
}

void checks_run(const struct import_tree *tree, const struct logins *logins,
                struct problems *problems)
{
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct import_node *node = tree->nodes.items[i];
        if (node->contents.size > PAWL_MAX_CONTENTS)
            problems_add(problems, PROBLEM_CONTENTS, node->path, "it has %zu bytes",
                         node->contents.size);
        if (node->list != NULL) check_list(node, logins, problems);
    }
}

void checks_warn(const struct import_tree *tree)
{
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct import_node *node = tree->nodes.items[i];
        size_t size = 0;
        for (const struct import_node *child = node->first_child; child != NULL;
             child = child->next_sibling)
            size += path_name(text_of(child->path)).size + 1;
        if (size > PAWL_MAX_TRANSACTION_BYTES)
            report_note("the names of the children of %s are over 4 MiB, so getChildren fails "
                        "there: delete some, or read them with pawl ls",
                        node->path);
    }
}
