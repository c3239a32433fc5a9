/* gateways/tasks/tasks.h: work that a gateway's core puts off until its next flush, or until a
 * time. The owner embeds a task, and finds itself again with CONTAINER_OF. */
#pragma once

#include "common/base/deadlines.h"

#include <bsd/sys/queue.h>
#include <stddef.h>

/* Set the first two fields, and zero the rest. */
struct task {
    struct tasks *tasks;
    void (*run)(struct task *task); /* Does all that can be done now. It may free the task. */
    struct deadline deadline;
    bool is_awake;
    TAILQ_ENTRY(task) in_awake;
};

struct tasks {
    struct deadlines deadlines;
    TAILQ_HEAD(, task) awake;
    size_t awake_count;
};

void tasks_init(struct tasks *tasks);
/* Runs each task that is awake or due, once. */
void tasks_run(struct tasks *tasks, uint64_t now_ms);

void task_wake(struct task *task);
/* Replaces the time before. UINT64_MAX for never. */
void task_wake_at(struct task *task, uint64_t due_ms);
/* Do this before freeing it. */
void task_cancel(struct task *task);
