#include "paxos/disk.h"

void disk_free_garbage(struct paxos_disk *disk)
{
    buffer_free(&disk->garbage);
}

void disk_request_batch(struct paxos_disk *disk)
{
    disk->urgent = true;
}

void disk_mark_dirty(struct paxos_disk *disk, uint64_t slot)
{
    disk->dirty.from = disk->dirty.from != 0 ? MIN(disk->dirty.from, slot) : slot;
    disk->dirty.through = MAX(disk->dirty.through, slot);
}

static struct slot_range *newest_garbage(const struct paxos_disk *disk)
{
    if (disk->garbage.size == 0) return NULL;
    return (struct slot_range *)(void *)(disk->garbage.data + disk->garbage.size) - 1;
}

void disk_add_garbage(struct paxos_disk *disk, struct slot_range range)
{
    struct slot_range *newest = newest_garbage(disk);
    if (newest != NULL && newest->through + 1 == range.from)
        newest->through = range.through;
    else
        buffer_append(&disk->garbage, &range, sizeof range);
    disk->garbage_slots += range.through - range.from + 1;
}

bool disk_take_garbage(struct paxos_disk *disk, uint64_t *slot)
{
    struct slot_range *newest = newest_garbage(disk);
    if (newest == NULL) return false;
    *slot = newest->from++;
    if (*slot == newest->through) disk->garbage.size -= sizeof *newest;
    disk->garbage_slots--;
    return true;
}

bool disk_wants_batch(const struct paxos_disk *disk)
{
    return disk->urgent || disk->dirty.from != 0 ||
           disk->garbage_slots > disk->env->settings.trim_slots;
}

struct slot_range disk_begin_batch(struct paxos_disk *disk, uint64_t promised)
{
    INVARIANT(!disk->writing && promised >= disk->durable_promise);
    struct slot_range slots = disk->dirty;
    disk->urgent = false;
    disk->dirty = (struct slot_range){0};
    disk->writing = true;
    disk->writing_from = slots.from;
    disk->writing_promise = promised;
    disk->writing_since_ms = disk->env->now_ms;
    return slots;
}

void disk_end_batch(struct paxos_disk *disk)
{
    INVARIANT(disk->writing);
    disk->writing = false;
    disk->writing_from = 0;
    disk->has_promise = true;
    disk->durable_promise = disk->writing_promise;
    if (!disk->stalled) return;
    disk->stalled = false;
    disk->doubted_until_ms = disk->env->now_ms + disk->env->settings.stall_ms;
    env_log(disk->env, "the disk works again");
}

void disk_on_promise_loaded(struct paxos_disk *disk, uint64_t promised)
{
    disk->has_promise = true;
    disk->durable_promise = promised;
}

uint64_t disk_durable_through(const struct paxos_disk *disk, uint64_t limit)
{
    if (disk->dirty.from != 0) limit = MIN(limit, disk->dirty.from - 1);
    if (disk->writing_from != 0) limit = MIN(limit, disk->writing_from - 1);
    return limit;
}

bool disk_is_trusted(const struct paxos_disk *disk)
{
    return !disk->stalled && disk->env->now_ms >= disk->doubted_until_ms;
}

void disk_watch(struct paxos_disk *disk)
{
    struct paxos_env *env = disk->env;
    if (!disk->writing || disk->stalled || env_just_resumed(env) ||
        !env_due(env, disk->writing_since_ms + env->settings.stall_ms))
        return;
    disk->stalled = true;
    env->counts[PAXOS_COUNT_DISK_STALL]++;
    env_log(env, "the disk has stalled: this replica cannot vote until its write ends");
}
