#include "client/library/object.h"

#include "common/base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Changed only in a new child, which has one thread. */
static unsigned forks;

static void count_fork(void)
{
    forks++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

bool library_object_is_inherited(const struct library_object *object)
{
    return object->forks != forks;
}

void library_object_hold(struct library_object *object)
{
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
}

void *library_object_create(size_t size, struct library_object *parent)
{
    /* calloc is slower than this for small blocks, and a handle is made for each lock. */
    struct library_object *object = memset(memory_allocate(size), 0, size);
    atomic_init(&object->references, 1);
    object->forks = forks;
    if (parent == NULL) return object;
    object->parent = parent;
    object->client = parent->client;
    object->session = parent->session;
    library_object_hold(parent);
    LIST_INSERT_HEAD(&parent->children, object, sibling);
    return object;
}

void library_object_release(struct library_object *object)
{
    while (object != NULL && !library_object_is_inherited(object) &&
           atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) == 1) {
        struct library_object *parent = object->parent;
        if (object->before_free != NULL) object->before_free(object);
        free(object);
        object = parent;
    }
}

static void close_one(struct library_object *object)
{
    object->closed = true;
    LIST_REMOVE(object, sibling);
    library_object_release(object);
}

void library_object_close(struct library_object *object)
{
    struct library_object *child, *next;
    LIST_FOREACH_SAFE (child, &object->children, sibling, next) close_one(child);
    close_one(object);
}
