#include "cell/store/compaction.h"

/* Less than this is not worth a compaction. */
#define SLACK_BYTES ((uint64_t)16 << 20)

static uint64_t table_bytes(leveldb_t *database)
{
    /* Every key starts with an ASCII character. */
    const char *first = "";
    const char *end = "\x80";
    uint64_t size = 0;
    leveldb_approximate_sizes(database, 1, &first, &(size_t){0}, &end, &(size_t){1}, &size);
    return size;
}

static void *compact(void *database)
{
    /* A failure here fails the next write, which reports it. */
    leveldb_compact_range(database, NULL, 0, NULL, 0);
    return NULL;
}

void compaction_start(struct compaction *compaction, leveldb_t *database, uint64_t live_bytes)
{
    *compaction = (struct compaction){.database = database, .live_table_bytes = live_bytes};
}

void compaction_review(struct compaction *compaction, uint64_t state_bytes)
{
    if (state_bytes > compaction->most_state_bytes) compaction->most_state_bytes = state_bytes;
    uint64_t size = table_bytes(compaction->database);
    if (compaction->running) {
        if (pthread_tryjoin_np(compaction->thread, NULL) != 0) return;
        compaction->running = false;
        compaction->live_table_bytes = table_bytes(compaction->database);
        return;
    }
    /* Tables that have only kept up with a growing state have nothing to give back. */
    bool doubled = size > 2 * compaction->live_table_bytes + SLACK_BYTES && size > state_bytes;
    bool halved = size > SLACK_BYTES && state_bytes < compaction->most_state_bytes / 2;
    if (!doubled && !halved) return;
    /* If no thread can be had, the next review tries again. */
    compaction->running =
        pthread_create(&compaction->thread, NULL, compact, compaction->database) == 0;
    if (compaction->running) compaction->most_state_bytes = state_bytes;
}

void compaction_stop(struct compaction *compaction)
{
    if (compaction->running) pthread_join(compaction->thread, NULL);
    compaction->running = false;
}
