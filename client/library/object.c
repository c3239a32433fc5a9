/* The lifetime of clients, sessions, handles and watches, and the way in to them. */
#include "client/library/shell.h"
#include "common/api/status.h"

#include <stdlib.h>
#include <unistd.h>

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

unsigned shell_count_forks(void)
{
    return forks;
}

bool shell_is_forked(const struct pawl_client *client)
{
    return client->forks != forks;
}

void shell_object_hold(struct shell_object *object)
{
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
}

void shell_object_init(struct shell_object *object, struct shell_object *parent)
{
    atomic_init(&object->references, 1);
    object->parent = parent;
    if (parent == NULL) return;
    object->client = parent->client;
    object->session = parent->session;
    shell_object_hold(parent);
    LIST_INSERT_HEAD(&parent->children, object, entry);
}

static void destroy_client(struct pawl_client *client)
{
    if (client->dispatch.descriptor >= 0) close(client->dispatch.descriptor);
    sem_destroy(&client->dispatch.arrived);
    pthread_cond_destroy(&client->changed);
    pthread_mutex_destroy(&client->mutex);
}

void shell_object_release(struct shell_object *object)
{
    while (object != NULL && !shell_is_forked(object->client) &&
           atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) == 1) {
        struct shell_object *parent = object->parent;
        if (parent == NULL) destroy_client(object->client);
        free(object);
        object = parent;
    }
}

static void close_one(struct shell_object *object)
{
    object->closed = true;
    LIST_REMOVE(object, entry);
    shell_object_release(object);
}

void shell_object_close(struct shell_object *object)
{
    struct shell_object *child, *next;
    LIST_FOREACH_SAFE (child, &object->children, entry, next) close_one(child);
    close_one(object);
}

void shell_lock(struct pawl_client *client)
{
    pthread_mutex_lock(&client->mutex);
}

/* Waking comes after, and once for all that a turn brought, so that nobody wakes only to wait. */
void shell_unlock(struct pawl_client *client)
{
    struct pawl_call *to_wake = client->to_wake;
    client->to_wake = NULL;
    bool owed = shell_dispatch_announce(client);
    pthread_mutex_unlock(&client->mutex);
    if (owed) sem_post(&client->dispatch.arrived);
    shell_wake_waiters(to_wake);
}

enum pawl_status shell_enter(struct shell_object *object)
{
    if (object == NULL)
        return shell_fail_with(PAWL_INVALID, "the client, session, handle or watch is NULL");
    if (shell_is_forked(object->client))
        return shell_fail_with(PAWL_FORKED, status_description(PAWL_FORKED));
    shell_lock(object->client);
    if (!object->closed) return PAWL_OK;
    bool session_is_open = object->session != NULL && !object->session->object.closed;
    shell_unlock(object->client);
    return session_is_open ? shell_fail_with(PAWL_HANDLE_CLOSED, "the handle was closed")
                           : shell_fail_with(PAWL_SESSION_EXPIRED, "the session was closed");
}
