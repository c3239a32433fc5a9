#include "tools/pawl/frame/listing.h"

static void turn_page(struct listing *listing, const char *after)
{
    struct pawl_call *page;
    listing->status = pawl_node_list(
        listing->session, listing->path,
        PAWL_OPTIONS(.flags = listing->flags, .revision = listing->revision, .after = after),
        &page);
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
