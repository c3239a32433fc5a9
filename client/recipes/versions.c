#include "client/recipes/versions.h"

#include "client/recipes/hosts.h"
#include "client/recipes/modes.h"
#include "client/recipes/set.h"
#include "common/api/path.h"
#include "common/base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define DELETIONS_PER_TRANSACTION 1000
#define NAME_DIGITS 16

struct seal versions_seal(const struct pawl_entry *files, size_t count)
{
    /* A sum, so that the order of the files does not matter. */
    uint64_t sum = 0;
    struct buffer line = {0};
    for (size_t i = 0; i < count; i++) {
        line.size = 0;
        buffer_format(&line, "%016" PRIx64 " %s", hash_checksum(entry_contents(&files[i])),
                      files[i].name);
        sum += hash_checksum(buffer_bytes(&line));
    }
    buffer_free(&line);
    struct seal seal;
    snprintf(seal.text, sizeof seal.text, "%zu %016" PRIx64, count, sum);
    return seal;
}

bool versions_is_name(const char *name)
{
    return strlen(name) == NAME_DIGITS && strspn(name, "0123456789abcdef") == NAME_DIGITS;
}

/* Only what a publisher could have made counts, since the rest would be cleared away. */
static bool add_version(void *entries, const struct pawl_node *node)
{
    if (node->stat.kind != PAWL_KIND_DIRECTORY || !versions_is_name(node->name) ||
        !recipe_may_read(node))
        return true;
    struct version_entry entry = {.path = text_copy(text_of(node->path)),
                                  .revision = node->contents_size > 0 ? node->stat.revision : 0,
                                  .published_ms = node->stat.modified_ms};
    /* Later releases may add lines. */
    size_t seal_size = strcspn(node->contents, "\n");
    snprintf(entry.seal.text, sizeof entry.seal.text, "%.*s", (int)seal_size, node->contents);
    const char *modes = node->contents + seal_size + (node->contents[seal_size] == '\n');
    entry.modes = text_copy((struct text){modes, strcspn(modes, "\n")});
    buffer_append(entries, &entry, sizeof entry);
    return true;
}

static int newest_first(const void *left_entry, const void *right_entry)
{
    const struct version_entry *left = left_entry, *right = right_entry;
    return (left->revision < right->revision) - (left->revision > right->revision);
}

enum pawl_status versions_list(struct recipe_call *recipe, struct version_list *list)
{
    struct buffer entries = {0};
    char *path = recipe_call_path(recipe, VERSIONS_ALL);
    struct recipe_walk walk = {
        .path = path, .flags = PAWL_WITH_CONTENTS, .visit = add_version, .context = &entries};
    enum pawl_status status = recipe_call_walk(recipe, &walk);
    free(path);
    *list = (struct version_list){walk.revision, entries.size / sizeof *list->entries,
                                  (struct version_entry *)entries.data};
    if (list->count > 1) qsort(list->entries, list->count, sizeof *list->entries, newest_first);
    return status == PAWL_NOT_FOUND ? PAWL_OK : status;
}

enum pawl_status versions_check_current(struct recipe_call *recipe, const struct version_list *list)
{
    char *current = recipe_call_path(recipe, VERSIONS_CURRENT);
    struct pawl_call *call;
    enum pawl_status status =
        pawl_node_get(recipe->session, current, RECIPE_OPTIONS(recipe), &call);
    const char *name = pawl_call_result(call)->contents;
    bool is_listed = status == PAWL_OK && list->count > 0 &&
                     strcmp(strrchr(list->entries[0].path, '/') + 1, name) == 0;
    if (status == PAWL_OK && !is_listed && versions_is_name(name)) {
        char *all = recipe_call_path(recipe, VERSIONS_ALL);
        char *path = memory_format("%s/%s", all, name);
        status = recipe_call_stat(recipe, path, 0, &(struct pawl_stat){0});
        free(path);
        free(all);
    }
    pawl_call_free(call);
    free(current);
    return status == PAWL_NOT_FOUND ? PAWL_OK : status;
}

void versions_free(struct version_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->entries[i].path);
        free(list->entries[i].modes);
    }
    free(list->entries);
}

size_t versions_kept(const struct version_list *list)
{
    size_t kept = 0;
    while (kept < list->count && kept < PAWL_KEPT_VERSIONS && list->entries[kept].revision != 0)
        kept++;
    return kept;
}

struct reading {
    size_t prefix_size;
    size_t bytes;
    struct pawl_set *version;
};

/* Callers make local paths of the names, so this does not take the cell's word for them. Whatever
 * it stops at or leaves out fails the seal. */
static bool add_file(void *context, const struct pawl_node *node)
{
    struct reading *reading = context;
    reading->bytes += node->contents_size;
    if (path_problem(text_of(node->path), false) != NULL ||
        strlen(node->path) <= reading->prefix_size || node->path[reading->prefix_size - 1] != '/' ||
        reading->bytes > PAWL_MAX_VERSION_BYTES || reading->version->count > PAWL_MAX_VERSION_FILES)
        return false;
    const char *name = node->path + reading->prefix_size;
    if (node->stat.kind == PAWL_KIND_FILE) {
        if (node->stat.child_count > 0) return false;
        set_add(reading->version, name, bytes_of(node->contents, node->contents_size));
    } else if (node->stat.child_count == 0) {
        char *folder = memory_format("%s/", name);
        set_add(reading->version, folder, (struct bytes){0});
        free(folder);
    }
    return true;
}

enum pawl_status versions_read(struct recipe_call *recipe, const struct version_entry *entry,
                               struct pawl_set **version)
{
    struct reading reading = {.prefix_size = strlen(entry->path) + 1, .version = set_create()};
    reading.version->revision = entry->revision;
    enum pawl_status status =
        recipe_call_walk(recipe, &(struct recipe_walk){.path = entry->path,
                                                       .flags = PAWL_RECURSIVE | PAWL_WITH_CONTENTS,
                                                       .is_live = true,
                                                       .visit = add_file,
                                                       .context = &reading});
    struct seal seal = versions_seal(reading.version->entries, reading.version->count);
    bool is_whole = status == PAWL_OK && strcmp(seal.text, entry->seal.text) == 0;
    if (is_whole)
        modes_read(entry->modes, reading.version);
    else
        pawl_set_free(reading.version);
    *version = is_whole ? reading.version : NULL;
    return status == PAWL_NOT_FOUND ? PAWL_OK : status;
}

static bool add_path(void *paths, const struct pawl_node *node)
{
    set_add(paths, node->path, (struct bytes){0});
    return true;
}

static enum pawl_status delete_tree(struct recipe_call *recipe, const char *path)
{
    struct pawl_set *paths = set_create();
    set_add(paths, path, (struct bytes){0});
    enum pawl_status status =
        recipe_call_walk(recipe, &(struct recipe_walk){.path = path,
                                                       .flags = PAWL_RECURSIVE,
                                                       .is_live = true,
                                                       .visit = add_path,
                                                       .context = paths});
    for (size_t left = paths->count; left > 0 && status == PAWL_OK;) {
        struct pawl_transaction *batch = pawl_transaction_create();
        for (size_t i = 0; i < DELETIONS_PER_TRANSACTION && left > 0; i++)
            pawl_transaction_then(batch, PAWL_DO_DELETE, paths->entries[--left].name, NULL, 0, 0,
                                  0);
        struct pawl_call *call;
        status = recipe_call_transact(recipe, batch, &call);
        pawl_call_free(call);
    }
    pawl_set_free(paths);
    return status;
}

/* The marker is read at the list's revision: by now the draft may have been published. */
static enum pawl_status delete_if_abandoned(struct recipe_call *recipe, const char *path,
                                            uint64_t revision)
{
    char *drafts = recipe_call_path(recipe, VERSIONS_DRAFTS);
    char *marker = memory_format("%s%s", drafts, strrchr(path, '/'));
    struct pawl_stat stat;
    enum pawl_status status = recipe_call_stat(recipe, marker, revision, &stat);
    free(marker);
    free(drafts);
    return status == PAWL_OK && stat.instance == 0 ? delete_tree(recipe, path) : status;
}

bool versions_clear(struct recipe_call *recipe, size_t kept)
{
    char *message = text_copy(text_of(pawl_message()));
    struct version_list list;
    enum pawl_status status = versions_list(recipe, &list);
    bool is_clear = status == PAWL_OK;
    /* From the oldest, so that those that remain are always the latest. A refusal is one version's:
     * PAWL_NOT_FOUND, for one, means that another publisher is clearing it. */
    for (size_t i = list.count; i-- > 0 && (status < PAWL_NOT_SENT || status == RECIPE_AGAIN);) {
        const struct version_entry *entry = &list.entries[i];
        if (entry->revision == 0)
            status = delete_if_abandoned(recipe, entry->path, list.revision);
        else if (i >= kept)
            status = delete_tree(recipe, entry->path);
        is_clear &= status == PAWL_OK || status == PAWL_NOT_FOUND;
    }
    if (is_clear && kept < list.count && list.entries[kept].revision != 0)
        hosts_forget(recipe, list.entries[kept].revision);
    versions_free(&list);
    library_fail_with(PAWL_OK, message);
    free(message);
    return is_clear;
}
