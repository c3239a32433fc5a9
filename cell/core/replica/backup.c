/* Online backups: after a round has confirmed the master, one view of its store, which the client
 * fetches part by part. A connection has one at a time. */
#include "cell/core/replica/parts.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_BACKUPS 4
#define PART_BYTES ((size_t)1 << 20)

struct backup {
    struct scan scan;
    struct endpoint *endpoint;
    uint64_t round;
    uint64_t revision;
    struct backup_writer writer; /* Into `unsent`. */
    uint64_t next_part;
    struct buffer unsent;
    uint64_t moved_ms;
    TAILQ_ENTRY(backup) link;
};

struct backup_header backup_describe(const struct replica *replica, uint64_t taken_ms)
{
    const struct handles *handles = machine_handles(replica->machine);
    return (struct backup_header){.format = STORAGE_FORMAT,
                                  .cell_version = paxos_version(replica->paxos),
                                  .cell = replica->cell,
                                  .lineage = replica->lineage,
                                  .revision = handles_revision(handles),
                                  .nodes = handles_node_count(handles),
                                  .taken_ms = taken_ms};
}

static void on_open(struct replica *replica, struct scan *scan)
{
    struct backup *backup = CONTAINER_OF(scan, struct backup, scan);
    struct backup_header header = backup_describe(replica, replica->wall_ms);
    backup->writer = backup_write_header(&backup->unsent, header, paxos_members(replica->paxos));
    backup->revision = header.revision;
    scan_read(replica, scan);
}

static void on_page(struct replica *replica, struct scan *scan, struct bytes page)
{
    struct backup *backup = CONTAINER_OF(scan, struct backup, scan);
    backup->moved_ms = replica->now_ms;
    struct record record;
    while (record_list_next(&page, &record)) {
        struct bytes key = bytes_after(record.key, GENERATION_PREFIX_SIZE);
        if (state_key_is_shared(key)) backup_write_record(&backup->writer, key, record.value);
    }
    if (scan->finished) backup_write_trailer(&backup->writer);
}

static struct backup *find(const struct replica *replica, const struct endpoint *endpoint)
{
    struct backup *backup = NULL;
    TAILQ_FOREACH (backup, &replica->backups, link) {
        if (backup->endpoint == endpoint) break;
    }
    return backup;
}

static void finish(struct replica *replica, struct backup *backup)
{
    scan_end(replica, &backup->scan);
    TAILQ_REMOVE(&replica->backups, backup, link);
    buffer_free(&backup->unsent);
    free(backup);
}

static void begin(struct replica *replica, struct call *call)
{
    size_t count = 0;
    struct backup *backup = NULL;
    TAILQ_FOREACH (backup, &replica->backups, link) count++;
    if (count == MAX_BACKUPS) {
        call_refuse(call, PAWL_OVER_LIMIT, "%d backups are under way; wait for one to end",
                    MAX_BACKUPS);
        return;
    }
    backup = memory_allocate(sizeof *backup);
    *backup = (struct backup){.scan = {.on_open = on_open, .on_page = on_page},
                              .endpoint = call->endpoint,
                              .round = paxos_start_read_barrier(replica->paxos),
                              .moved_ms = replica->now_ms};
    TAILQ_INSERT_TAIL(&replica->backups, backup, link);
}

static void send_part(struct replica *replica, struct backup *backup, struct call *call)
{
    size_t size = backup->unsent.size < PART_BYTES ? backup->unsent.size : PART_BYTES;
    bool more = !backup->scan.finished || size < backup->unsent.size;
    call_succeed(replica, call,
                 &(struct result){.revision = backup->revision,
                                  .contents = bytes_of(backup->unsent.data, size),
                                  .more = more,
                                  .position = ++backup->next_part});
    buffer_consume(&backup->unsent, size);
    backup->moved_ms = replica->now_ms;
    if (more) {
        if (backup->unsent.size == 0) scan_read(replica, &backup->scan);
        return;
    }
    replica->counters[REPLICA_COUNT_BACKUP]++;
    replica_log(replica, "%s took a backup of revision %" PRIu64,
                backup->endpoint->connection.identity.name, backup->revision);
    finish(replica, backup);
}

void backup_advance(struct replica *replica, struct call *call)
{
    struct backup *backup = find(replica, call->endpoint);
    if (call->target == 0 && backup != NULL &&
        (backup->next_part > 0 || replica->serving != call->epoch)) {
        finish(replica, backup);
        backup = NULL;
    }
    if (call->target == 0 && replica->serving != call->epoch) {
        call_redirect(replica, call);
    } else if (call->target == 0 && backup == NULL) {
        begin(replica, call);
    } else if (backup == NULL || backup->next_part != call->target) {
        call_refuse(call, PAWL_NOT_FOUND,
                    "no backup on this connection is at that part; start again from part zero");
    } else if (backup->scan.id == 0) {
        if (paxos_confirmed(replica->paxos) >= backup->round) scan_begin(replica, &backup->scan);
    } else if (backup->unsent.size > 0) {
        send_part(replica, backup, call);
    } else {
        scan_read(replica, &backup->scan);
    }
}

void backups_on_closed(struct replica *replica, struct endpoint *endpoint)
{
    struct backup *backup = find(replica, endpoint);
    if (backup != NULL) finish(replica, backup);
}

/* A view pins old data on the disk, so a client that stops asking must not keep it. */
void backups_on_turn(struct replica *replica)
{
    struct backup *backup = NULL;
    struct backup *next = NULL;
    TAILQ_FOREACH_SAFE (backup, &replica->backups, link, next) {
        if (replica_overdue(replica, backup->moved_ms + replica->settings.transfer_ms))
            finish(replica, backup);
    }
}

void backups_destroy(struct replica *replica)
{
    struct backup *backup = NULL;
    struct backup *next = NULL;
    TAILQ_FOREACH_SAFE (backup, &replica->backups, link, next) {
        buffer_free(&backup->unsent);
        free(backup);
    }
}
