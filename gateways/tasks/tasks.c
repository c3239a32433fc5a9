#include "gateways/tasks/tasks.h"

#include "common/base/memory.h"

void tasks_init(struct tasks *tasks)
{
    *tasks = (struct tasks){0};
    TAILQ_INIT(&tasks->awake);
}

void task_wake(struct task *task)
{
    if (task->is_awake) return;
    task->is_awake = true;
    task->tasks->awake_count++;
    TAILQ_INSERT_TAIL(&task->tasks->awake, task, in_awake);
}

void task_wake_at(struct task *task, uint64_t due_ms)
{
    struct deadlines *deadlines = &task->tasks->deadlines;
    if (due_ms == UINT64_MAX)
        deadlines_cancel(deadlines, &task->deadline);
    else if (task->deadline.order == 0 || task->deadline.due_ms != due_ms)
        deadlines_set(deadlines, &task->deadline, due_ms);
}

static void put_to_sleep(struct task *task)
{
    if (!task->is_awake) return;
    task->is_awake = false;
    task->tasks->awake_count--;
    TAILQ_REMOVE(&task->tasks->awake, task, in_awake);
}

void task_cancel(struct task *task)
{
    put_to_sleep(task);
    task_wake_at(task, UINT64_MAX);
}

void tasks_run(struct tasks *tasks, uint64_t now_ms)
{
    struct deadline *due = NULL;
    while ((due = deadlines_take_due(&tasks->deadlines, now_ms)) != NULL)
        task_wake(CONTAINER_OF(due, struct task, deadline));
    for (size_t left = tasks->awake_count; left > 0 && tasks->awake_count > 0; left--) {
        struct task *task = TAILQ_FIRST(&tasks->awake);
        put_to_sleep(task);
        task->run(task);
    }
}
