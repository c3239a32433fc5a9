#include "cell/core/master/gathering.h"

/* A batch of this size is worth its syncs. */
#define ENOUGH_BYTES ((size_t)32 << 10)

void gathering_on_change(struct gathering *gathering, uint64_t session, uint64_t position)
{
    size_t i = 0;
    while (i < gathering->writer_count && gathering->writers[i].session != session) i++;
    if (i == GATHERING_MOST_WRITERS) return;
    gathering->writers[i] = (struct gathering_writer){session, position};
    if (i == gathering->writer_count) gathering->writer_count++;
}

void gathering_on_decision(struct gathering *gathering)
{
    gathering->is_urgent = true;
}

void gathering_on_taken(struct gathering *gathering, uint64_t now_ms)
{
    gathering->is_urgent = false;
    gathering->expected_count = SIZE_MAX;
    gathering->until_ms = now_ms + gathering->wait_ms;
}

void gathering_on_applied(struct gathering *gathering, uint64_t position, uint64_t now_ms)
{
    gathering->expected_count = gathering->writer_count;
    gathering->until_ms = now_ms + gathering->wait_ms;
    gathering->writer_count = 0;
    for (size_t i = 0; i < gathering->expected_count; i++)
        if (gathering->writers[i].position > position)
            gathering->writers[gathering->writer_count++] = gathering->writers[i];
}

uint64_t gathering_due_ms(const struct gathering *gathering, size_t bytes)
{
    bool is_complete = gathering->writer_count >= gathering->expected_count;
    return is_complete || gathering->is_urgent || bytes >= ENOUGH_BYTES ? 0 : gathering->until_ms;
}
