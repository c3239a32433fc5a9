/* Publishing: the files go under a name of their own, in as many transactions as they need, and one
 * more seals them and makes them current. */
#include "client/recipes/modes.h"
#include "client/recipes/versions.h"
#include "common/api/path.h"
#include "common/base/random.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Well inside a transaction's limits, so that other clients' requests are not held up. */
#define BATCH_FILES 1000
#define BATCH_BYTES ((size_t)2 * 1024 * 1024)
/* The cell limits the paths of the parents that one transaction makes. */
#define BATCH_PARENT_BYTES ((size_t)384 * 1024)
#define PARENT_OVERHEAD_BYTES 48

struct publication {
    const struct pawl_entry *files;
    size_t count;
    char *current;
    char name[17];
    char *version;
    char *marker;
    struct buffer seal;
    uint64_t revision;
};

static bool is_folder(const struct pawl_entry *file)
{
    size_t size = strlen(file->name);
    return size > 0 && file->name[size - 1] == '/';
}

static char *path_of(const struct publication *publication, const struct pawl_entry *file)
{
    char *path = memory_format("%s/%s", publication->version, file->name);
    if (is_folder(file)) path[strlen(path) - 1] = '\0';
    return path;
}

static void choose_name(const struct recipe_call *recipe, struct publication *publication)
{
    snprintf(publication->name, sizeof publication->name, "%016" PRIx64, random_u64());
    char relative[32];
    snprintf(relative, sizeof relative, VERSIONS_ALL "/%s", publication->name);
    free(publication->version);
    publication->version = recipe_call_path(recipe, relative);
    snprintf(relative, sizeof relative, VERSIONS_DRAFTS "/%s", publication->name);
    free(publication->marker);
    publication->marker = recipe_call_path(recipe, relative);
}

static enum pawl_status check_file(const struct publication *publication,
                                   const struct pawl_entry *file)
{
    if (file->name == NULL) return library_fail_with(PAWL_INVALID, "a file's name is NULL");
    char *path = path_of(publication, file);
    const char *problem = path_problem(text_of(path), false);
    free(path);
    if (problem != NULL)
        return library_fail(PAWL_INVALID, "cannot publish \"%s\": its path in the cell %s",
                            file->name, problem);
    if (is_folder(file) && file->contents_size > 0)
        return library_fail(PAWL_INVALID, "cannot publish \"%s\": a folder has no contents",
                            file->name);
    return recipe_call_check_contents(file->name, file->contents, file->contents_size);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* The cell would let a file have children, but no folder on a disk could hold that version. */
static enum pawl_status check_parents_are_folders(const char *const *sorted, size_t count,
                                                  const char *name)
{
    char *parent = text_copy(text_of(name)), *slash;
    enum pawl_status status = PAWL_OK;
    while (status == PAWL_OK && (slash = strrchr(parent, '/')) != NULL) {
        *slash = '\0';
        if (bsearch((const void *)&parent, (const void *)sorted, count, sizeof *sorted,
                    compare_names) != NULL)
            status = library_fail(PAWL_NOT_DIRECTORY,
                                  "cannot publish both \"%s\" and \"%s\": the first is a file",
                                  parent, name);
    }
    free(parent);
    return status;
}

/* A folder with something in it would not be fetched as an entry, and so would break the seal. */
static enum pawl_status check_names_fit_together(const struct publication *publication)
{
    const char **names = memory_allocate((publication->count + 1) * sizeof *names);
    for (size_t i = 0; i < publication->count; i++) names[i] = publication->files[i].name;
    qsort((void *)names, publication->count, sizeof *names, compare_names);
    enum pawl_status status = PAWL_OK;
    for (size_t i = 1; i < publication->count && status == PAWL_OK; i++) {
        size_t size = strlen(names[i - 1]);
        if (strncmp(names[i - 1], names[i], size) == 0 &&
            (names[i - 1][size - 1] == '/' || names[i][size] == '\0'))
            status = library_fail(PAWL_INVALID, "cannot publish both \"%s\" and \"%s\"",
                                  names[i - 1], names[i]);
        else
            status = check_parents_are_folders(names, publication->count, names[i]);
    }
    free((void *)names);
    return status;
}

static enum pawl_status check_files(const struct publication *publication)
{
    if (publication->files == NULL && publication->count > 0)
        return library_fail_with(PAWL_INVALID, "the files are NULL, but their count is not zero");
    size_t bytes = 0;
    for (size_t i = 0; i < publication->count; i++) {
        const struct pawl_entry *file = &publication->files[i];
        RETURN_IF_FAILED(check_file(publication, file));
        bytes += file->contents_size;
        if (i == PAWL_MAX_VERSION_FILES || bytes > PAWL_MAX_VERSION_BYTES)
            return library_fail(
                PAWL_OVER_LIMIT,
                "cannot publish \"%s\": a version has at most 100,000 files and 256 MiB",
                file->name);
    }
    return check_names_fit_together(publication);
}

/* A version with no files is usually a mistake, such as a failed build or a missing mount, and it
 * would wipe the configuration of every host that follows. */
static enum pawl_status check_not_empty(const struct recipe_call *recipe,
                                        const struct publication *publication)
{
    if ((recipe->options.flags & PAWL_ALLOW_EMPTY) != 0) return PAWL_OK;
    for (size_t i = 0; i < publication->count; i++)
        if (!is_folder(&publication->files[i])) return PAWL_OK;
    return library_fail(PAWL_INVALID,
                        "the version for %s is empty: give it a file, or allow an empty one "
                        "(PAWL_ALLOW_EMPTY, or allow_empty in Python)",
                        recipe->path);
}

static enum pawl_status make_seal(struct publication *publication, const struct pawl_mode *modes,
                                  size_t mode_count)
{
    struct buffer *seal = &publication->seal;
    buffer_format(seal, "%s\n", versions_seal(publication->files, publication->count).text);
    RETURN_IF_FAILED(modes_write(publication->files, publication->count, modes, mode_count, seal));
    if (seal->size <= PAWL_MAX_CONTENTS) return PAWL_OK;
    return library_fail_with(PAWL_OVER_LIMIT,
                             "the list of the version's modes is over the limit of "
                             "1 MiB: publish fewer files and folders");
}

/* The most that making all of the path's parents could count for. */
static size_t parent_bytes_of(const char *path)
{
    size_t bytes = 0;
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;)
        bytes += PARENT_OVERHEAD_BYTES + (size_t)(slash - path);
    return bytes;
}

/* Adds files from `*next` on, at least one if any is left, and moves it past them. */
static void fill_batch(const struct publication *publication, struct pawl_transaction *batch,
                       size_t *next)
{
    size_t bytes = 0, parent_bytes = 0;
    for (size_t added = 0; *next < publication->count && added < BATCH_FILES; added++, ++*next) {
        const struct pawl_entry *file = &publication->files[*next];
        char *path = path_of(publication, file);
        bytes += strlen(path) + file->contents_size;
        parent_bytes += parent_bytes_of(path);
        bool fits = added == 0 || (bytes <= BATCH_BYTES && parent_bytes <= BATCH_PARENT_BYTES);
        if (fits)
            pawl_transaction_then(batch, PAWL_DO_CREATE, path, file->contents, file->contents_size,
                                  PAWL_PARENTS | (is_folder(file) ? PAWL_DIRECTORY : 0), 0);
        free(path);
        if (!fits) return;
    }
}

static enum pawl_status write_draft(struct recipe_call *recipe,
                                    const struct publication *publication)
{
    size_t next = 0;
    do {
        struct pawl_transaction *batch = pawl_transaction_create();
        if (next == 0) {
            pawl_transaction_then(batch, PAWL_DO_CREATE, publication->marker, NULL, 0, PAWL_PARENTS,
                                  PAWL_WITH_SESSION);
            pawl_transaction_then(batch, PAWL_DO_CREATE, publication->version, NULL, 0,
                                  PAWL_PARENTS | PAWL_DIRECTORY, 0);
        } else {
            pawl_transaction_if(batch, PAWL_IF_EXISTS, publication->marker, 0, NULL, 0);
        }
        fill_batch(publication, batch, &next);
        struct pawl_call *call;
        enum pawl_status status = recipe_call_transact(recipe, batch, &call);
        status = recipe_call_harmless(status, call);
        if (status == PAWL_OK && !pawl_call_result(call)->succeeded) status = RECIPE_AGAIN;
        pawl_call_free(call);
        RETURN_IF_FAILED(status);
    } while (next < publication->count);
    return PAWL_OK;
}

static enum pawl_status make_current(struct recipe_call *recipe, struct publication *publication)
{
    struct pawl_transaction *switching = pawl_transaction_create();
    recipe_call_guard(recipe, switching, publication->current);
    pawl_transaction_if(switching, PAWL_IF_EXISTS, publication->marker, 0, NULL, 0);
    pawl_transaction_then(switching, PAWL_DO_DELETE, publication->marker, NULL, 0, 0, 0);
    pawl_transaction_then(switching, PAWL_DO_SET, publication->version, publication->seal.data,
                          publication->seal.size, 0, 0);
    pawl_transaction_then(switching, PAWL_DO_SET, publication->current, publication->name,
                          strlen(publication->name), PAWL_CREATE, 0);
    struct pawl_call *call;
    enum pawl_status status = recipe_call_transact(recipe, switching, &call);
    /* If a guard failed, the next attempt says so before it writes anything. */
    if (status == PAWL_OK && !pawl_call_result(call)->succeeded) status = RECIPE_AGAIN;
    publication->revision = pawl_call_result(call)->revision;
    pawl_call_free(call);
    return status;
}

static void abandon_draft(struct recipe_call *recipe, const struct publication *publication)
{
    char *message = text_copy(text_of(pawl_message()));
    pawl_node_delete(recipe_call_writer(recipe), publication->marker,
                     PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER, .pipelined = 1), NULL);
    library_fail_with(PAWL_OK, message);
    free(message);
}

/* Whoever asks for this may be about to share the directory, and must know if a secret is left. */
static enum pawl_status keep_fewer(struct recipe_call *recipe,
                                   const struct publication *publication)
{
    if (versions_clear(recipe, recipe->options.limit)) return PAWL_OK;
    return library_fail(PAWL_NOT_EMPTY,
                        "revision %" PRIu64 " is published, but not all older versions in %s could "
                        "be deleted: publish again, as an administrator if need be",
                        publication->revision, recipe->path);
}

/* The files are read as well as the seal, since publishing again must mend a damaged version. */
static enum pawl_status compare_with_current(struct recipe_call *recipe,
                                             const struct publication *publication,
                                             uint64_t revision, bool *is_same)
{
    struct version_list list;
    struct pawl_set *version = NULL;
    enum pawl_status status = versions_list(recipe, &list);
    if (status == PAWL_OK && list.count > 0 && list.entries[0].revision == revision) {
        char *seal = memory_format("%s\n%s", list.entries[0].seal.text, list.entries[0].modes);
        if (text_equal(text_of(seal), bytes_text(buffer_bytes(&publication->seal))))
            status = versions_read(recipe, &list.entries[0], &version);
        free(seal);
    }
    *is_same = version != NULL;
    pawl_set_free(version);
    versions_free(&list);
    return status == PAWL_DENIED ? PAWL_OK : status;
}

/* Opening a handle tests the right to write, and changes no node. */
static enum pawl_status check_may_write(struct recipe_call *recipe, const char *path)
{
    struct pawl_handle *handle;
    enum pawl_status status = pawl_open(recipe->session, path,
                                        RECIPE_OPTIONS(recipe, .flags = PAWL_WRITE), &handle, NULL);
    pawl_close(handle, PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER, .pipelined = 1), NULL);
    if (status == PAWL_NOT_FOUND || status == PAWL_OUTCOME_UNKNOWN) return RECIPE_AGAIN;
    return status == PAWL_PENDING ? PAWL_NOT_SENT : status;
}

/* Writes nothing, but fails as a write would: without the right, with a stale sequencer, or for an
 * owner that has ended. */
static enum pawl_status keep_current(struct recipe_call *recipe, struct publication *publication,
                                     uint64_t revision)
{
    RETURN_IF_FAILED(check_may_write(recipe, publication->current));
    struct pawl_transaction *test = pawl_transaction_create();
    pawl_transaction_if(test, PAWL_IF_REVISION, publication->current, revision, NULL, 0);
    struct pawl_call *call;
    enum pawl_status status = recipe_call_transact(recipe, test, &call);
    status = recipe_call_harmless(status, call);
    if (status == PAWL_OK && !pawl_call_result(call)->succeeded) status = RECIPE_AGAIN;
    pawl_call_free(call);
    publication->revision = revision;
    return status;
}

static enum pawl_status add_version(struct recipe_call *recipe, struct publication *publication)
{
    /* What an earlier publisher left behind may be using up the quota. */
    versions_clear(recipe, PAWL_KEPT_VERSIONS);
    choose_name(recipe, publication);
    enum pawl_status status = write_draft(recipe, publication);
    if (status == PAWL_OK) status = make_current(recipe, publication);
    if (status != PAWL_OK) abandon_draft(recipe, publication);
    return status;
}

static enum pawl_status attempt_publication(struct recipe_call *recipe, void *context)
{
    struct publication *publication = context;
    struct pawl_stat current;
    RETURN_IF_FAILED(recipe_call_stat(recipe, publication->current, 0, &current));
    RETURN_IF_FAILED(recipe_call_check_guards(recipe, "the current version of", current.revision));
    bool is_same = false;
    if (current.revision != 0)
        RETURN_IF_FAILED(compare_with_current(recipe, publication, current.revision, &is_same));
    enum pawl_status status = is_same ? keep_current(recipe, publication, current.revision)
                                      : add_version(recipe, publication);
    if (status == PAWL_OK && recipe->options.limit != 0) return keep_fewer(recipe, publication);
    if (status != PAWL_NOT_SENT && status != PAWL_OUTCOME_UNKNOWN)
        versions_clear(recipe, PAWL_KEPT_VERSIONS);
    return status;
}

enum pawl_status pawl_publish_with_modes(struct pawl_agent *agent, const char *directory,
                                         const struct pawl_entry *files, size_t count,
                                         const struct pawl_mode *modes, size_t mode_count,
                                         const struct pawl_options *options, uint64_t *revision)
{
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, directory, options,
                                       TAKES_GUARDS | TAKES_ALLOW_EMPTY | TAKES_LIMIT));
    if (recipe.options.limit > PAWL_KEPT_VERSIONS)
        return library_fail(PAWL_INVALID, "at most %d versions can be kept", PAWL_KEPT_VERSIONS);
    struct publication publication = {files, count, recipe_call_path(&recipe, VERSIONS_CURRENT)};
    recipe.source = directory;
    choose_name(&recipe, &publication);
    enum pawl_status status = check_files(&publication);
    if (status == PAWL_OK) status = check_not_empty(&recipe, &publication);
    if (status == PAWL_OK) status = make_seal(&publication, modes, mode_count);
    if (status == PAWL_OK) status = recipe_call_run(&recipe, attempt_publication, &publication);
    if (status == PAWL_OK && revision != NULL) *revision = publication.revision;
    free(publication.current);
    free(publication.version);
    free(publication.marker);
    buffer_free(&publication.seal);
    return status;
}

enum pawl_status pawl_publish(struct pawl_agent *agent, const char *directory,
                              const struct pawl_entry *files, size_t count,
                              const struct pawl_options *options, uint64_t *revision)
{
    return pawl_publish_with_modes(agent, directory, files, count, NULL, 0, options, revision);
}
