/* cell/core/master/gathering.h: says how long a small batch waits for more entries. Its syncs and
 * messages cost far more than its entries, and a session that has just been answered often writes
 * again at once. So a batch waits for the one before it to apply, and then until as many sessions
 * are writing as were at that moment. Each wait is short, and a lone writer has no second one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No batch waits for more sessions than this. */
#define GATHERING_MOST_WRITERS 64

/* It starts zeroed, but for `wait_ms`. */
struct gathering {
    uint64_t wait_ms;
    /* Sessions that have a change in the log or on its way there, with the last one's position. */
    struct gathering_writer {
        uint64_t session;
        uint64_t position;
    } writers[GATHERING_MOST_WRITERS];
    size_t writer_count;
    size_t expected_count;
    uint64_t until_ms;
    bool is_urgent; /* One of the master's own decisions is waiting. */
};

void gathering_on_change(struct gathering *gathering, uint64_t session, uint64_t position);
void gathering_on_decision(struct gathering *gathering);
void gathering_on_taken(struct gathering *gathering, uint64_t now_ms);
/* Every entry up to `position` has applied. */
void gathering_on_applied(struct gathering *gathering, uint64_t position, uint64_t now_ms);
/* When a batch of that size may be proposed; zero for at once. */
uint64_t gathering_due_ms(const struct gathering *gathering, size_t bytes);
