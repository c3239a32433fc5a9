/* cell/core/admin/backup.h: online backups. Once a read barrier has confirmed that this replica is
 * master, it fixes one view of its store, which the client fetches part by part. A connection has
 * one backup at a time. */
#pragma once

#include "cell/core/admin/operator_call.h"
#include "cell/core/storage/scans.h"

struct backups {
    struct runtime *runtime;
    const struct view_source *view;
    struct scans *scans;
    uint64_t patience_ms; /* A backup that stands still for this long is given up. */
    uint64_t news_ms;     /* When a backup was stored, until the log has been given that. */
    TAILQ_HEAD(, backup) running;
};

/* The call's target is the part that it asks for. Part zero starts a backup. */
void backups_advance(struct backups *backups, struct operator_call *call);
/* The time of a newly stored backup, once, for the master to put in the log; else zero. */
uint64_t backups_take_news(struct backups *backups);
void backups_on_closed(struct backups *backups, struct client_connection *client);
void backups_on_turn(struct backups *backups);
