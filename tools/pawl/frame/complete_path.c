#include "tools/pawl/frame/complete_path.h"

#include "common/base/memory.h"
#include "common/command/complete.h"
#include "tools/pawl/frame/listing.h"

#include <stdlib.h>

enum {
    PATIENCE_MS = 700,
    MAX_PATHS = 1000
};

void complete_path(const char *config, const char *typed)
{
    const char *slash = strrchr(typed, '/');
    char *parent =
        text_copy(slash != NULL && slash != typed ? (struct text){typed, (size_t)(slash - typed)}
                                                  : TEXT("/"));
    struct listing listing = {.path = parent};
    if (pawl_connect(PAWL_CLIENT_OPTIONS(.config = config, .timeout_ms = PATIENCE_MS), NULL,
                     &listing.session) == PAWL_OK) {
        const struct pawl_node *node;
        for (size_t seen = 0; seen < MAX_PATHS && (node = listing_next(&listing)) != NULL; seen++)
            complete_offer(typed, node->path, text_of(node->stat.child_count > 0 ? "/" : ""));
        listing_end(&listing);
        pawl_session_close(listing.session, NULL, NULL);
    }
    free(parent);
}
