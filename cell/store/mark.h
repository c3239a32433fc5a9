/* cell/store/mark.h: the file with the numbers of the last save and the last journal frame that
 * were reported durable. It exposes a lost end of either. It is not synced, as it may lag but must
 * never lead. Two threads may set it at once. A call that can fail returns NULL, or a problem. */
#pragma once

#include "cell/store/problem.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct mark {
    struct folder_problems *problems;
    int descriptor; /* Until it is opened, setting a number writes nothing. */
    pthread_mutex_t mutex;
    uint64_t save;
    uint64_t frame;
};

void mark_init(struct mark *mark, struct folder_problems *problems);
void mark_close(struct mark *mark);
/* Reads the numbers from the file in `folder`. */
char *mark_open(struct mark *mark, int folder);
/* Makes the file, durably. Without it a folder can never be started. */
char *mark_create(const struct mark *mark);
void mark_remove(int folder);
bool mark_has_gone(const struct mark *mark, int folder);

/* `field` is one of its two numbers. */
char *mark_set(struct mark *mark, uint64_t *field, uint64_t number);
