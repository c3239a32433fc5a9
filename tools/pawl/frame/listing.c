#include "tools/pawl/frame/listing.h"

bool node_is_parent(const struct pawl_stat *stat)
{
    return stat->kind == PAWL_KIND_DIRECTORY || stat->children_created > 0;
}

static bool has_had_children(const struct listing *listing)
{
    struct pawl_call *answer;
    pawl_node_stat(listing->session, listing->path, PAWL_OPTIONS(.revision = listing->revision),
                   &answer);
    bool has_had = node_is_parent(pawl_call_result(answer)->stat);
    pawl_call_free(answer);
    return has_had;
}

static void turn_page(struct listing *listing, const char *after)
{
    struct pawl_options *options =
        PAWL_OPTIONS(.flags = listing->flags, .revision = listing->revision, .after = after);
    struct pawl_call *page;
    listing->status = pawl_node_list(listing->session, listing->path, options, &page);
    if (listing->status == PAWL_NOT_DIRECTORY && has_had_children(listing)) {
        pawl_call_free(page);
        options->flags |= PAWL_WITH_STAT;
        listing->status = pawl_node_list(listing->session, listing->path, options, &page);
    }
    pawl_call_free(listing->page);
    listing->page = page;
    listing->index = 0;
    if (listing->status == PAWL_OK && !listing->is_live)
        listing->revision = pawl_call_result(page)->revision;
}

const struct pawl_node *listing_next(struct listing *listing)
{
    if (listing->page == NULL) turn_page(listing, NULL);
    while (listing->status == PAWL_OK) {
        const struct pawl_result *page = pawl_call_result(listing->page);
        if (listing->index < page->count) return page->nodes[listing->index++];
        if (!page->more) break;
        turn_page(listing, page->next);
    }
    return NULL;
}

enum pawl_status listing_end(struct listing *listing)
{
    pawl_call_free(listing->page);
    listing->page = NULL;
    return listing->status;
}
