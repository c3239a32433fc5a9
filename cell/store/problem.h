/* cell/store/problem.h: the messages for what can go wrong with a data folder. Each names the
 * folder and the remedy, and is the caller's to free. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct folder_problems {
    char *path;           /* The folder, as messages name it. */
    atomic_bool may_pass; /* The last problem was the system's, and not the data's. */
};

/* The data has lost something, so the replica must be replaced. */
char *folder_damaged(const char *path, const char *cause);
/* The system refused `action`, such as "write to", and another try may succeed. */
char *folder_unusable(struct folder_problems *problems, const char *action, const char *cause);
/* The same, with errno as the cause. */
char *folder_failed_call(struct folder_problems *problems, const char *action);
