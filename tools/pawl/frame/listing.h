/* tools/pawl/frame/listing.h: walks a node's children, however many, a page at a time. */
#pragma once

#include <pawl.h>
#include <stdbool.h>

struct listing {
    struct pawl_session *session;
    const char *path;
    uint32_t flags; /* PAWL_RECURSIVE, PAWL_WITH_CONTENTS, PAWL_WITH_STAT */
    /* To read at. Zero becomes the first page's, so that the whole is one revision's state. */
    uint64_t revision;
    /* Reads each page at the present instead: for walkers whose own writes push out the history. */
    bool is_live;

    enum pawl_status status; /* Why listing_next gave NULL; PAWL_OK at the end. */
    struct pawl_call *page;
    size_t index;
};

/* A directory, or a file that has had a child. Only these can be listed. */
bool node_is_parent(const struct pawl_stat *stat);
/* Each node lasts until the next call. A parent comes before its descendants. */
const struct pawl_node *listing_next(struct listing *listing);
/* Frees the page, and returns `status`. */
enum pawl_status listing_end(struct listing *listing);
