/* pawl_queue_list. One recursive listing gives each item, and then its claim. */
#include "client/recipes/queue_steps.h"
#include "client/recipes/recipe_call.h"
#include "common/api/queue_paths.h"

#include <stdlib.h>

struct queue_page {
    struct pawl_queue_page page;
    struct pawl_call *listing; /* The entries' strings are its own. */
    struct pawl_queue_entry *entries;
    const struct pawl_queue_entry **pointers;
};

void pawl_queue_page_free(struct pawl_queue_page *page)
{
    if (page == NULL) return;
    struct queue_page *own = CONTAINER_OF(page, struct queue_page, page);
    pawl_call_free(own->listing);
    free(own->entries);
    free((void *)own->pointers);
    free(own);
}

static bool is_item(const struct pawl_node *node, const char *items)
{
    struct text path = text_of(node->path);
    return node->stat.kind == PAWL_KIND_DIRECTORY && recipe_may_read(node) && path_is_item(path) &&
           text_equal(path_parent(path), text_of(items));
}

/* The claim of the listing's node at `place`. If that is the last, the page may end between them.
 */
static enum pawl_status find_claim(struct recipe_call *recipe, const struct pawl_result *listing,
                                   size_t place, struct pawl_stat *claim)
{
    *claim = (struct pawl_stat){0};
    if (listing->nodes[place]->stat.child_count == 0) return PAWL_OK;
    char *path = queue_path(listing->nodes[place]->path, QUEUE_CLAIM);
    enum pawl_status status = PAWL_OK;
    if (place + 1 == listing->count)
        status = recipe_call_stat(recipe, path, listing->revision, claim);
    else if (strcmp(listing->nodes[place + 1]->path, path) == 0)
        *claim = listing->nodes[place + 1]->stat;
    free(path);
    return status == PAWL_DENIED ? PAWL_OK : status;
}

static enum pawl_status add_entries(struct recipe_call *recipe, struct queue_page *own,
                                    const char *items)
{
    const struct pawl_result *listing = pawl_call_result(own->listing);
    own->entries = memory_allocate((listing->count + 1) * sizeof *own->entries);
    own->pointers =
        (const struct pawl_queue_entry **)memory_allocate((listing->count + 1) * sizeof(void *));
    own->page = (struct pawl_queue_page){listing->revision, listing->more ? listing->next : NULL,
                                         .entries = own->pointers};
    for (size_t i = 0; i < listing->count; i++) {
        const struct pawl_node *node = listing->nodes[i];
        if (!is_item(node, items)) continue;
        struct pawl_stat claim;
        RETURN_IF_FAILED(find_claim(recipe, listing, i, &claim));
        size_t count = own->page.count++;
        own->entries[count] = (struct pawl_queue_entry){
            .path = node->path,
            .contents = node->contents,
            .contents_size = node->contents_size,
            .attempts = node->stat.children_created,
            .created_ms = node->stat.created_ms,
            .session = claim.owner,
            .claimed_ms = claim.created_ms,
        };
        own->pointers[count] = &own->entries[count];
    }
    return PAWL_OK;
}

static enum pawl_status read_page(struct recipe_call *recipe, void *context)
{
    struct queue_page *own = memory_zeroed(sizeof *own);
    char *items = queue_path(recipe->path, QUEUE_ITEMS);
    enum pawl_status status = pawl_node_list(
        recipe->session, items,
        RECIPE_OPTIONS(recipe, .flags = PAWL_RECURSIVE | PAWL_WITH_CONTENTS,
                       .after = recipe->options.after, .limit = recipe->options.limit),
        &own->listing);
    if (status == PAWL_OK) status = add_entries(recipe, own, items);
    free(items);
    if (status == PAWL_OK)
        *(struct pawl_queue_page **)context = &own->page;
    else
        pawl_queue_page_free(&own->page);
    return status;
}

enum pawl_status pawl_queue_list(struct pawl_agent *agent, const char *directory,
                                 const struct pawl_options *options, struct pawl_queue_page **page)
{
    *page = NULL;
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, directory, options, TAKES_LIMIT));
    RETURN_IF_FAILED(queue_check_path(directory));
    enum pawl_status status = recipe_call_run(&recipe, read_page, (void *)page);
    if (status != PAWL_NOT_FOUND) return status;
    return library_fail(status, "there is no queue at %s: nothing has been put there", directory);
}
