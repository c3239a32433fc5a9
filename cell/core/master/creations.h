/* cell/core/master/creations.h: requests to make or resume a session, while their entries are in
 * the log. */
#pragma once

#include "cell/core/master/clients.h"

struct creations {
    struct batches *batches;
    const struct clients *clients;
    STAILQ_HEAD(, creation) in_flight; /* In the order of their entries. */
};

/* Who asked for a session. */
struct creator {
    struct master_client *client; /* NULL if the connection has closed. */
    uint32_t id;
};

void creations_init(struct creations *creations, struct batches *batches,
                    const struct clients *clients);
void creations_free(struct creations *creations);
void creations_on_request(struct creations *creations, struct master_client *client, uint32_t id,
                          const struct request *request);
/* The oldest one's entry has applied. The caller answers it. */
struct creator creations_take_first(struct creations *creations);
void creations_on_client_closed(struct master_client *client);
