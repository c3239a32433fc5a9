#include "tools/pawl/data/published.h"

#include "client/recipes/versions.h"
#include "common/api/path.h"
#include "tools/pawl/frame/listing.h"

#include <stdlib.h>
#include <sys/param.h>

static bool is_version_name(struct bytes contents)
{
    char *name = text_copy(bytes_text(contents));
    bool is_name = strlen(name) == contents.size && versions_is_name(name);
    free(name);
    return is_name;
}

bool published_names_current(const struct import_entry *entry)
{
    return text_equal(path_name(text_of(entry->path)), TEXT(VERSIONS_CURRENT)) &&
           is_version_name(entry->contents);
}

static bool is_sealed(const struct pawl_stat *stat)
{
    return stat->kind == PAWL_KIND_DIRECTORY && stat->length > 0;
}

/* Sets `*newest` to the revision of the newest version but the current one. */
static enum pawl_status separate_others(struct pawl_session *session, const char *all,
                                        const char *current, uint64_t *newest)
{
    struct listing listing = {session, all, PAWL_WITH_CONTENTS};
    enum pawl_status status = PAWL_OK;
    for (const struct pawl_node *node; status == PAWL_OK && (node = listing_next(&listing));) {
        if (!is_sealed(&node->stat) || !versions_is_name(node->name) ||
            strcmp(node->name, current) == 0)
            continue;
        /* A publisher makes a version empty, so one that has been written only once is ours. */
        bool is_imported = node->stat.content_generation == 1;
        *newest = MAX(*newest, is_imported ? UINT64_MAX : node->stat.revision);
        if (is_imported)
            status = pawl_node_set(session, node->path, node->contents, node->contents_size,
                                   PAWL_OPTIONS(.if_revision = node->stat.revision), NULL);
    }
    enum pawl_status listed = listing_end(&listing);
    return status != PAWL_OK ? status : listed;
}

/* Both are written at once, as a publisher does. If one has published meanwhile, that stands. */
static enum pawl_status seal_again(struct pawl_session *session, const char *current_path,
                                   const struct pawl_result *current, const char *seal_path,
                                   const struct pawl_result *seal)
{
    struct pawl_transaction *transaction = pawl_transaction_create();
    pawl_transaction_if(transaction, PAWL_IF_REVISION, current_path, current->stat->revision, NULL,
                        0);
    pawl_transaction_then(transaction, PAWL_DO_SET, seal_path, seal->contents, seal->contents_size,
                          0, 0);
    pawl_transaction_then(transaction, PAWL_DO_SET, current_path, current->contents,
                          current->contents_size, 0, 0);
    enum pawl_status status = pawl_transact(session, transaction, NULL, NULL);
    pawl_transaction_free(transaction);
    return status;
}

static enum pawl_status put_last(struct pawl_session *session, const char *directory,
                                 const char *current_path, const struct pawl_result *current)
{
    char *all = memory_format("%s/" VERSIONS_ALL, directory);
    char *seal_path = memory_format("%s/%s", all, current->contents);
    struct pawl_call *answer = NULL;
    enum pawl_status status = strlen(seal_path) > PAWL_MAX_PATH
                                  ? PAWL_NOT_FOUND
                                  : pawl_node_get(session, seal_path, NULL, &answer);
    if (status == PAWL_OK && is_sealed(pawl_call_result(answer)->stat)) {
        const struct pawl_result *seal = pawl_call_result(answer);
        uint64_t newest = 0;
        status = separate_others(session, all, current->contents, &newest);
        /* A follower may have looked at a new version before all its files were there. */
        bool is_new = seal->stat->content_generation == 1;
        if (status == PAWL_OK && (is_new || newest >= seal->stat->revision))
            status = seal_again(session, current_path, current, seal_path, seal);
    } else if (status == PAWL_NOT_FOUND) {
        status = PAWL_OK; /* It only looked like a published directory. */
    }
    pawl_call_free(answer);
    free(seal_path);
    free(all);
    return status;
}

enum pawl_status published_put_in_order(struct pawl_session *session, const char *directory)
{
    if (directory[1] == '\0') directory = "";
    char *path = memory_format("%s/" VERSIONS_CURRENT, directory);
    struct pawl_call *answer;
    enum pawl_status status = pawl_node_get(session, path, NULL, &answer);
    const struct pawl_result *current = pawl_call_result(answer);
    if (status == PAWL_OK && is_version_name(bytes_of(current->contents, current->contents_size)))
        status = put_last(session, directory, path, current);
    pawl_call_free(answer);
    free(path);
    return status;
}
