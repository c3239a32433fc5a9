#include "cell/core/master/batches.h"

#include "common/base/invariant.h"

#include <stdlib.h>

struct batch {
    STAILQ_ENTRY(batch) link;
    struct buffer entries;
    uint64_t end; /* The position of its last entry. */
};

void batches_init(struct batches *batches, size_t full_bytes, uint64_t gather_ms)
{
    *batches = (struct batches){.full_bytes = full_bytes, .gathering.wait_ms = gather_ms};
    STAILQ_INIT(&batches->gathered);
    STAILQ_INIT(&batches->proposed);
}

static void drop_first(struct batch_queue *queue)
{
    struct batch *batch = STAILQ_FIRST(queue);
    STAILQ_REMOVE_HEAD(queue, link);
    buffer_free(&batch->entries);
    free(batch);
}

void batches_free(struct batches *batches)
{
    while (!STAILQ_EMPTY(&batches->gathered)) drop_first(&batches->gathered);
    while (!STAILQ_EMPTY(&batches->proposed)) drop_first(&batches->proposed);
    buffer_free(&batches->lent);
    buffer_free(&batches->spare);
}

static struct batch *open_batch(struct batches *batches)
{
    if (batches->last != NULL && batches->last->entries.size < batches->full_bytes)
        return batches->last;
    struct batch *batch = memory_zeroed(sizeof *batch);
    batch->entries = batches->spare;
    batches->spare = (struct buffer){0};
    entries_begin(&batch->entries);
    batches->gathered_bytes += batch->entries.size;
    STAILQ_INSERT_TAIL(&batches->gathered, batch, link);
    batches->last = batch;
    return batch;
}

void batches_enter_change(struct batches *batches, uint64_t session, struct bytes frame,
                          uint64_t operations)
{
    struct batch *batch = open_batch(batches);
    buffer_append(&batch->entries, frame.data, frame.size);
    batches->gathered_bytes += frame.size;
    batch->end = batches->entered += operations;
    gathering_on_change(&batches->gathering, session, batch->end);
}

void batches_enter(struct batches *batches, const struct entry *entry)
{
    struct batch *batch = open_batch(batches);
    size_t before = batch->entries.size;
    entries_write(&batch->entries, entry);
    batches->gathered_bytes += batch->entries.size - before;
    batch->end = ++batches->entered;
    gathering_on_decision(&batches->gathering);
}

uint64_t batches_due_ms(const struct batches *batches)
{
    if (batches->last == NULL) return UINT64_MAX;
    if (batches->gathered_bytes >= batches->full_bytes) return 0;
    return gathering_due_ms(&batches->gathering, batches->gathered_bytes);
}

struct bytes batches_take(struct batches *batches, uint64_t now_ms, uint64_t wall_ms)
{
    struct batch *batch = STAILQ_FIRST(&batches->gathered);
    INVARIANT(batch != NULL);
    STAILQ_REMOVE_HEAD(&batches->gathered, link);
    STAILQ_INSERT_TAIL(&batches->proposed, batch, link);
    if (batches->last == batch) batches->last = NULL;
    batches->gathered_bytes -= batch->entries.size;
    batches->taken = batch->end;
    gathering_on_taken(&batches->gathering, now_ms);

    buffer_free(&batches->spare);
    batches->spare = batches->lent;
    buffer_clear(&batches->spare, 4 * batches->full_bytes);
    batches->lent = batch->entries;
    batch->entries = (struct buffer){0};
    entries_set_time(&batches->lent, wall_ms);
    return buffer_bytes(&batches->lent);
}

void batches_on_applied(struct batches *batches, uint64_t now_ms)
{
    INVARIANT(!STAILQ_EMPTY(&batches->proposed));
    batches->applied = STAILQ_FIRST(&batches->proposed)->end;
    drop_first(&batches->proposed);
    gathering_on_applied(&batches->gathering, batches->applied, now_ms);
    if (batches->applied < batches->settles_at) return;
    batches->settled =
        batches->applied == batches->entered ? batches->applied : batches->next_settled;
    batches->next_settled = batches->applied;
    batches->settles_at = batches->entered;
}
