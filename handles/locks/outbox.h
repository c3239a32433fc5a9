/* handles/locks/outbox.h: collects a change's consequences for the cell: notices about handles,
 * lock-delays that began, and backlogs. They last until the outbox is cleared for the next change.
 */
#pragma once

#include "handles/locks/handle_table.h"

struct outbox {
    const struct tree *tree;
    struct buffer notices;  /* Of struct notice. */
    struct buffer delays;   /* Of struct delay. */
    struct buffer backlogs; /* Of struct text. */
    struct decoder arena;   /* Holds the notices' sequencers. */
    struct buffer scratch;
};

void outbox_init(struct outbox *outbox, const struct tree *tree);
void outbox_free(struct outbox *outbox);
void outbox_clear(struct outbox *outbox);
/* Adds a notice about the handle, unless its session has ended. */
void outbox_notify(struct outbox *outbox, const struct handle *handle, enum notice_type type);
void outbox_add_delay(struct outbox *outbox, const struct delay *delay);
void outbox_add_backlog(struct outbox *outbox, struct text path);
/* Adds the notices of handles_report_session, and returns what that does. `resources` may be NULL.
 */
uint64_t outbox_report_session(struct outbox *outbox, const struct session_resources *resources,
                               uint64_t from);
struct consequences outbox_consequences(const struct outbox *outbox);

/* Replaces what is in `storage` with the sequencer of the holder's grant, and returns that. */
struct text sequencer_of_holder(const struct tree *tree, const struct handle *holder,
                                struct buffer *storage);
