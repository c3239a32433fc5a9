/* Fetching one whole version. */
#include "client/recipes/versions.h"

#include <inttypes.h>
#include <stdlib.h>

struct fetch {
    uint64_t known;
    uint64_t broken; /* The revision of a version that did not match its seal. */
    struct pawl_set *version;
};

/* A version that is not whole is usually being cleared away, so the list is worth reading again. */
static enum pawl_status read_version(struct recipe_call *recipe, struct fetch *fetch,
                                     const struct version_entry *entry)
{
    RETURN_IF_FAILED(versions_read(recipe, entry, &fetch->version));
    if (fetch->version != NULL) return PAWL_OK;
    fetch->broken = entry->revision;
    return RECIPE_AGAIN;
}

static enum pawl_status choose_version(struct recipe_call *recipe, const struct version_list *list,
                                       const struct version_entry **chosen)
{
    size_t kept = versions_kept(list);
    if (kept == 0)
        return library_fail(PAWL_NOT_FOUND, "nothing has been published in %s", recipe->path);
    uint64_t wanted = recipe->options.revision != 0 ? recipe->options.revision : list->revision;
    if (wanted > list->revision)
        return library_fail(PAWL_INVALID,
                            "revision %" PRIu64 " lies in the future: the cell is at %" PRIu64,
                            wanted, list->revision);
    for (*chosen = list->entries; *chosen < list->entries + kept; ++*chosen)
        if ((*chosen)->revision <= wanted) return PAWL_OK;
    return library_fail(PAWL_HISTORY_GONE,
                        "%s has no version as old as revision %" PRIu64
                        ": the oldest kept is %" PRIu64,
                        recipe->path, wanted, list->entries[kept - 1].revision);
}

static enum pawl_status attempt_fetch(struct recipe_call *recipe, void *context)
{
    struct fetch *fetch = context;
    struct version_list list;
    const struct version_entry *entry = NULL;
    enum pawl_status status = versions_list(recipe, &list);
    if (status == PAWL_OK && recipe->options.revision == 0)
        status = versions_check_current(recipe, &list);
    if (status == PAWL_OK) status = choose_version(recipe, &list, &entry);
    if (status == PAWL_OK && entry->revision == fetch->broken)
        status = library_fail(
            PAWL_NOT_FOUND, "%s is not as it was published, or may not all be read: publish again",
            entry->path);
    if (status == PAWL_OK)
        status =
            entry->revision == fetch->known ? RECIPE_NOT_YET : read_version(recipe, fetch, entry);
    versions_free(&list);
    return status;
}

static enum pawl_status attempt_next(struct recipe_call *recipe, void *fetch)
{
    enum pawl_status status = attempt_fetch(recipe, fetch);
    return status == PAWL_NOT_FOUND ? RECIPE_NOT_YET : status;
}

static enum pawl_status await_version(struct recipe_call *recipe, void *fetch)
{
    char *current = recipe_call_path(recipe, VERSIONS_CURRENT);
    enum pawl_status status = recipe_call_on_changes(recipe, current, 0, attempt_next, fetch);
    free(current);
    return status;
}

static enum pawl_status run_fetch(struct recipe_call *recipe, recipe_step *step, uint64_t known,
                                  struct pawl_set **version)
{
    struct fetch fetch = {.known = known};
    enum pawl_status status = recipe_call_run(recipe, step, &fetch);
    if (status == PAWL_OK)
        *version = fetch.version;
    else
        pawl_set_free(fetch.version);
    return status;
}

enum pawl_status pawl_fetch(struct pawl_agent *agent, const char *directory,
                            const struct pawl_options *options, struct pawl_set **version)
{
    *version = NULL;
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, directory, options, TAKES_REVISION));
    return run_fetch(&recipe, attempt_fetch, 0, version);
}

enum pawl_status pawl_fetch_next(struct pawl_agent *agent, const char *directory, uint64_t known,
                                 const struct pawl_options *options, struct pawl_set **version)
{
    *version = NULL;
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, directory, options, TAKES_TRY));
    recipe.awaited = "a new version in";
    return run_fetch(&recipe, await_version, known, version);
}
