#include "cell/core/admin/backup.h"

#include "common/api/backup_part.h"
#include "common/api/cell_version.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_BACKUPS 4
#define PART_BYTES ((size_t)1 << 20)

struct backup {
    struct scan scan;
    struct backups *owner;
    struct client_connection *client;
    uint64_t barrier; /* The read barrier that must pass before the view is fixed. */
    uint64_t revision;
    struct backup_writer writer; /* Into `unsent`. */
    uint64_t next_part;
    struct buffer unsent;
    uint64_t moved_ms; /* When it last made progress. */
    TAILQ_ENTRY(backup) entry;
};

static void on_open(struct scan *scan)
{
    struct backup *backup = CONTAINER_OF(scan, struct backup, scan);
    const struct backups *backups = backup->owner;
    struct backup_header header =
        replica_state_describe(backups->view->state, backups->runtime->wall_ms);
    backup->writer =
        backup_write_header(&backup->unsent, header, paxos_members(backups->view->state->paxos));
    backup->revision = header.revision;
    scan_read(scan);
}

static void on_page(struct scan *scan, struct bytes page)
{
    struct backup *backup = CONTAINER_OF(scan, struct backup, scan);
    const struct backups *backups = backup->owner;
    backup->moved_ms = backups->runtime->now_ms;
    struct record record;
    while (record_list_next(&page, &record)) {
        struct bytes key = bytes_after(record.key, GENERATION_PREFIX_SIZE);
        if (state_key_is_shared(key)) backup_write_record(&backup->writer, key, record.value);
    }
    if (scan->finished) backup_write_trailer(&backup->writer);
}

static struct backup *find(const struct backups *backups, const struct client_connection *client)
{
    struct backup *backup = NULL;
    TAILQ_FOREACH (backup, &backups->running, entry) {
        if (backup->client == client) break;
    }
    return backup;
}

static void finish(struct backups *backups, struct backup *backup)
{
    scan_end(&backup->scan);
    TAILQ_REMOVE(&backups->running, backup, entry);
    buffer_free(&backup->unsent);
    free(backup);
}

static void begin(struct backups *backups, struct operator_call *call)
{
    size_t count = 0;
    struct backup *backup = NULL;
    TAILQ_FOREACH (backup, &backups->running, entry) count++;
    if (count == MAX_BACKUPS) {
        waiting_call_refuse(&call->waiting, PAWL_OVER_LIMIT,
                            "%d backups are under way; wait for one to end", MAX_BACKUPS);
        return;
    }
    backup = memory_allocate(sizeof *backup);
    *backup = (struct backup){.scan = {.on_open = on_open, .on_page = on_page},
                              .owner = backups,
                              .client = call->waiting.client,
                              .barrier = paxos_start_read_barrier(backups->view->state->paxos),
                              .moved_ms = backups->runtime->now_ms};
    TAILQ_INSERT_TAIL(&backups->running, backup, entry);
}

static void send_part(struct backups *backups, struct backup *backup, struct operator_call *call)
{
    size_t size = backup->unsent.size < PART_BYTES ? backup->unsent.size : PART_BYTES;
    bool more = !backup->scan.finished || size < backup->unsent.size;
    waiting_call_succeed(&call->waiting,
                         &(struct result){.revision = backup->revision,
                                          .contents = bytes_of(backup->unsent.data, size),
                                          .more = more,
                                          .position = ++backup->next_part});
    buffer_consume(&backup->unsent, size);
    backup->moved_ms = backups->runtime->now_ms;
    if (more) {
        if (backup->unsent.size == 0) scan_read(&backup->scan);
        return;
    }
    backups->runtime->counters[REPLICA_COUNT_BACKUP]++;
    runtime_log(backups->runtime, "%s took a backup of revision %" PRIu64,
                backup->client->connection.identity.name, backup->revision);
    finish(backups, backup);
}

/* Sending the last part proves nothing, since the client may yet fail to write it. */
static void note_stored(struct backups *backups, struct operator_call *call)
{
    const struct view_source *view = backups->view;
    if (call->epoch == 0 || view->serving_epoch != call->epoch) {
        view_redirect(view, &call->waiting);
    } else if (paxos_version(view->state->paxos) < CELL_VERSION_2) {
        waiting_call_refuse(&call->waiting, PAWL_UNSUPPORTED,
                            "a cell of version 1 does not keep the time of its last backup");
    } else if (call->noted_ms == 0) {
        call->noted_ms = backups->news_ms = backups->runtime->wall_ms;
    } else if (machine_last_backup_ms(view->state->machine) >= call->noted_ms) {
        waiting_call_succeed(&call->waiting, &(struct result){0});
    }
}

uint64_t backups_take_news(struct backups *backups)
{
    uint64_t news_ms = backups->news_ms;
    backups->news_ms = 0;
    return news_ms;
}

void backups_advance(struct backups *backups, struct operator_call *call)
{
    if (call->target == BACKUP_PART_STORED) return note_stored(backups, call);
    struct backup *backup = find(backups, call->waiting.client);
    if (call->target == 0 && backup != NULL &&
        (backup->next_part > 0 || backups->view->serving_epoch != call->epoch)) {
        finish(backups, backup);
        backup = NULL;
    }
    if (call->target == 0 && backups->view->serving_epoch != call->epoch) {
        view_redirect(backups->view, &call->waiting);
    } else if (call->target == 0 && backup == NULL) {
        begin(backups, call);
    } else if (backup == NULL || backup->next_part != call->target) {
        waiting_call_refuse(
            &call->waiting, PAWL_NOT_FOUND,
            "no backup on this connection is at that part; start again from part zero");
    } else if (backup->scan.owner == NULL) {
        if (paxos_confirmed(backups->view->state->paxos) >= backup->barrier)
            scan_begin(&backup->scan, backups->scans);
    } else if (backup->unsent.size > 0) {
        send_part(backups, backup, call);
    } else {
        scan_read(&backup->scan);
    }
}

void backups_on_closed(struct backups *backups, struct client_connection *client)
{
    struct backup *backup = find(backups, client);
    if (backup != NULL) finish(backups, backup);
}

/* A view pins old data on the disk, so a client that stops asking must not keep it. */
void backups_on_turn(struct backups *backups)
{
    struct backup *backup = NULL;
    struct backup *next = NULL;
    TAILQ_FOREACH_SAFE (backup, &backups->running, entry, next) {
        if (runtime_overdue(backups->runtime, backup->moved_ms + backups->patience_ms))
            finish(backups, backup);
    }
}
