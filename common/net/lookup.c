#include "common/net/lookup.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/thread.h"
#include "common/net/fork_order.h"
#include "common/net/job.h"

#include <bsd/sys/queue.h>
#include <errno.h>
#include <ev.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TIMEOUT_MS = 30000,
    PATIENCE_MS = 200, /* How long a look-up may take before the remembered answer is used. */
    MAX_QUERIES_PER_KNOWN_NAME = 4,
    AHEAD_INTERVAL_MS = 60000,
    MAX_NAMES = 1024,
};

struct name {
    TAILQ_ENTRY(name) entry;
    struct address address;
    struct endpoints last_good;
    struct endpoint preferred;
    unsigned queries;  /* Running. Each points here. */
    uint64_t busy_ms;  /* Since when some have been running. */
    uint64_t ahead_ms; /* When lookup_ahead may next ask. */
};

static struct {
    pthread_mutex_t mutex;                 /* Guards every name, and is never held while blocked. */
    TAILQ_HEAD(name_list, name) by_recent; /* The last used comes first. */
    size_t count;
} names = {PTHREAD_MUTEX_INITIALIZER, TAILQ_HEAD_INITIALIZER(names.by_recent)};

/* One call to the resolver. It may outlive the look-up that began it. */
struct query {
    struct name *name;
    struct lookup *lookup;
    struct endpoints found;
    struct net_failure failure;
};

struct lookup {
    struct ev_loop *loop;
    lookup_callback *on_done;
    void *owner;
    struct job *job;
    ev_timer deadline;
    struct endpoints found; /* The answer if the deadline comes first; else `failure` is. */
    struct net_failure failure;
};

static bool is_same(const struct endpoint *left, const struct endpoint *right)
{
    return left->size == right->size && memcmp(&left->any, &right->any, left->size) == 0;
}

/* Adds the first address from `next` on that is new, and is or is not IPv6. Returns the rest. */
static const struct addrinfo *add_next(struct endpoints *found, const struct addrinfo *next,
                                       bool wants_ipv6)
{
    for (; next != NULL && found->count < MAX_ENDPOINTS; next = next->ai_next) {
        if (next->ai_family != (wants_ipv6 ? AF_INET6 : AF_INET)) continue;
        struct endpoint endpoint = {.size = next->ai_addrlen};
        memcpy(&endpoint.any, next->ai_addr, next->ai_addrlen);
        bool is_new = true;
        for (size_t i = 0; i < found->count; i++) is_new &= !is_same(&found->items[i], &endpoint);
        if (!is_new) continue;
        found->items[found->count++] = endpoint;
        return next->ai_next;
    }
    return NULL;
}

/* Returns 0 or an EAI_ code. */
static int resolve(const char *host, uint16_t port, int flags, struct endpoints *found)
{
    char service[8];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags | AI_NUMERICSERV};
    struct addrinfo *list = NULL;
    found->count = 0;
    int code = getaddrinfo(host, service, &hints, &list);
    if (code != 0) return code;
    bool starts_with_ipv6 = list->ai_family == AF_INET6;
    for (const struct addrinfo *first = list, *second = list; first != NULL || second != NULL;) {
        first = add_next(found, first, starts_with_ipv6);
        second = add_next(found, second, !starts_with_ipv6);
    }
    freeaddrinfo(list);
    return found->count > 0 ? 0 : EAI_NONAME;
}

bool lookup_now(const struct address *address, struct endpoints *found, struct net_failure *failure)
{
    errno = 0;
    int code = resolve(address->host, address->port, 0, found);
    if (code == 0) return true;
    /* A resolver that is out of descriptors or memory may say that there is no such name. */
    bool is_local = code == EAI_SYSTEM || errno == EMFILE || errno == ENFILE || errno == ENOMEM;
    const char *reason = is_local ? strerror(errno) : gai_strerror(code);
    if (strchr(address->host, '%') != NULL && !is_local) reason = "no such network interface";
    net_fail(failure, NET_UNREACHABLE, "cannot look up its name (%s)", reason);

    /* A final dot keeps DNS from trying search domains, but /etc/hosts matches no name with one. */
    struct address undotted = *address;
    char *last = undotted.host + strlen(undotted.host) - 1;
    if (*last != '.') return false;
    *last = '\0';
    return resolve(undotted.host, undotted.port, 0, found) == 0;
}

static void forget_oldest_name(void)
{
    struct name *name;
    TAILQ_FOREACH_REVERSE (name, &names.by_recent, name_list, entry) {
        if (name->queries > 0) continue;
        TAILQ_REMOVE(&names.by_recent, name, entry);
        names.count--;
        free(name);
        return;
    }
}

/* The functions from here to give_last_good need the mutex. */
static struct name *find_name(const struct address *address)
{
    struct name *name;
    TAILQ_FOREACH (name, &names.by_recent, entry)
        if (name->address.port == address->port && strcmp(name->address.host, address->host) == 0)
            break;
    return name;
}

static struct name *use_name(const struct address *address)
{
    struct name *name = find_name(address);
    if (name != NULL) {
        TAILQ_REMOVE(&names.by_recent, name, entry);
    } else {
        if (names.count >= MAX_NAMES) forget_oldest_name();
        name = memory_zeroed(sizeof *name);
        name->address = *address;
        names.count++;
    }
    TAILQ_INSERT_HEAD(&names.by_recent, name, entry);
    return name;
}

static void count_query(struct name *name, uint64_t now_ms)
{
    if (name->queries++ == 0) name->busy_ms = now_ms;
    name->ahead_ms = now_ms + AHEAD_INTERVAL_MS;
}

static void give_last_good(const struct name *name, struct endpoints *found)
{
    *found = name->last_good;
    for (size_t i = 1; i < found->count; i++) {
        if (!is_same(&found->items[i], &name->preferred)) continue;
        memmove(found->items + 1, found->items, i * sizeof *found->items);
        found->items[0] = name->preferred;
    }
}

static void finish(struct lookup *lookup, const struct endpoints *found,
                   const struct net_failure *failure)
{
    ev_timer_stop(lookup->loop, &lookup->deadline);
    job_cancel(lookup->job);
    lookup->on_done(lookup->owner, found->count > 0 ? found : NULL, failure);
    free(lookup);
}

static void run_query(void *data)
{
    struct query *query = data;
    bool is_good = lookup_now(&query->name->address, &query->found, &query->failure);
    pthread_mutex_lock(&names.mutex);
    if (is_good) query->name->last_good = query->found;
    give_last_good(query->name, &query->found);
    query->name->queries--;
    pthread_mutex_unlock(&names.mutex);
}

static void on_answer(void *data)
{
    const struct query *query = data;
    query->lookup->job = NULL;
    finish(query->lookup, &query->found, &query->failure);
}

/* After count_query. Returns 0 or an errno value. */
static int start_query(struct name *name, struct lookup *lookup)
{
    static const struct job_steps steps = {run_query, on_answer, free};
    struct query *query = memory_allocate(sizeof *query);
    *query = (struct query){name, lookup};
    int error = lookup != NULL ? job_start(lookup->loop, &steps, query, &lookup->job)
                               : job_start(NULL, &steps, query, NULL);
    if (error == 0) return 0;
    free(query);
    pthread_mutex_lock(&names.mutex);
    name->queries--;
    name->ahead_ms = 0;
    pthread_mutex_unlock(&names.mutex);
    return error;
}

/* Returns how long to wait for the resolver. */
static uint64_t ask_resolver(struct lookup *lookup, const struct address *address)
{
    uint64_t now_ms = clock_now_ms();
    pthread_mutex_lock(&names.mutex);
    struct name *name = use_name(address);
    give_last_good(name, &lookup->found);
    bool is_known = lookup->found.count > 0;
    bool is_stuck = name->queries > 0 && now_ms >= name->busy_ms + PATIENCE_MS;
    bool may_ask = !is_known || name->queries < MAX_QUERIES_PER_KNOWN_NAME;
    if (may_ask) count_query(name, now_ms);
    pthread_mutex_unlock(&names.mutex);
    if (!may_ask) return 0;

    int error = start_query(name, lookup);
    if (error != 0) {
        net_fail(&lookup->failure, NET_UNREACHABLE, "cannot look up its name (%s)",
                 thread_explain(error));
        return 0;
    }
    if (is_known) return is_stuck ? 0 : PATIENCE_MS;
    net_fail(&lookup->failure, NET_UNREACHABLE, "looking up its name took over %ds",
             TIMEOUT_MS / 1000);
    return TIMEOUT_MS;
}

static void on_deadline(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    struct lookup *lookup = CONTAINER_OF(watcher, struct lookup, deadline);
    finish(lookup, &lookup->found, &lookup->failure);
}

static bool read_numeric(const struct address *address, struct endpoints *found)
{
    return resolve(address->host, address->port, AI_NUMERICHOST, found) == 0;
}

struct lookup *lookup_start(struct ev_loop *loop, const struct address *address,
                            lookup_callback *on_done, void *owner)
{
    struct lookup *lookup = memory_allocate(sizeof *lookup);
    *lookup = (struct lookup){loop, on_done, owner};
    uint64_t wait_ms = read_numeric(address, &lookup->found) ? 0 : ask_resolver(lookup, address);
    ev_timer_init(&lookup->deadline, on_deadline, (double)wait_ms / 1000, 0);
    /* An answer comes first, or a long turn of the loop would pass for silence. */
    ev_set_priority(&lookup->deadline, EV_MINPRI);
    ev_timer_start(loop, &lookup->deadline);
    return lookup;
}

void lookup_cancel(struct lookup *lookup)
{
    if (lookup == NULL) return;
    ev_timer_stop(lookup->loop, &lookup->deadline);
    job_cancel(lookup->job);
    free(lookup);
}

void lookup_prefer(const struct address *address, const struct endpoint *endpoint)
{
    pthread_mutex_lock(&names.mutex);
    struct name *name = find_name(address);
    if (name != NULL) name->preferred = *endpoint;
    pthread_mutex_unlock(&names.mutex);
}

void lookup_forget(const struct address *address)
{
    pthread_mutex_lock(&names.mutex);
    struct name *name = find_name(address);
    if (name != NULL) name->last_good.count = 0;
    pthread_mutex_unlock(&names.mutex);
}

void lookup_ahead(const struct address *address)
{
    struct endpoints numeric;
    if (read_numeric(address, &numeric)) return;
    uint64_t now_ms = clock_now_ms();
    pthread_mutex_lock(&names.mutex);
    struct name *name = use_name(address);
    bool is_due = name->queries == 0 && now_ms >= name->ahead_ms;
    if (is_due) count_query(name, now_ms);
    pthread_mutex_unlock(&names.mutex);
    if (is_due) start_query(name, NULL);
}

static void before_fork(void)
{
    pthread_mutex_lock(&names.mutex);
}

static void in_parent(void)
{
    pthread_mutex_unlock(&names.mutex);
}

/* The child keeps the answers, but has none of the threads. */
static void in_child(void)
{
    struct name *name;
    TAILQ_FOREACH (name, &names.by_recent, entry) name->queries = 0;
    pthread_mutex_unlock(&names.mutex);
}

__attribute__((constructor(FORK_ORDER_NAMES))) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
