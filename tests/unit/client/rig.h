/* A client core facing a scripted cell. The cell answers hello, locate and renewals by itself, and
 * keeps every other request for the test to answer, in any order or never. */
#pragma once

#include "client/core/client.h"
#include "common/wire/methods.h"

#include <criterion/criterion.h>

enum {
    REPLICAS = 3,
    LEASE_MS = 6000,
    GRACE_MS = 20000,
    STEP_MS = 10,
    USABLE_LEASE_MS = LEASE_MS - LEASE_MS / 50,
};

struct wire {
    struct client_link *link; /* NULL once closed. */
    uint32_t replica;
    uint64_t dialled_ms;
    bool connected;
    struct buffer received;
};

struct asked {
    struct wire *wire;
    uint32_t id;
    uint64_t arrived_ms;
    struct request request;
    bool answered;
    bool taken;
    uint8_t frame[];
};

/* What a caller was told. */
struct told {
    struct client_call *call;
    unsigned turn; /* Its place among all completions, from 1; zero while it is under way. */
    bool overdue;
    enum pawl_status status;
    uint64_t token;
    uint64_t revision;
    size_t count;
    char contents[32];
};

struct rig {
    struct client *client;
    struct client_session *session;
    uint64_t now_ms;

    struct {
        enum {
            UP,
            DOWN,
            SILENT,
            REFUSING
        } state;
        uint64_t cell;
        unsigned dials;
        bool lags; /* It still lists the first members. */
    } replicas[REPLICAS + 2];
    uint32_t first_member; /* The members are it and the next two. */
    bool behind_nat;       /* Members are listed at an address that leads elsewhere. */
    uint32_t master;
    uint64_t epoch;
    uint64_t handshake_ms; /* How long each takes, as at a replica that a crowd keeps busy. */
    bool holds_renewals;   /* Keeps them for the test too. */
    size_t backlog;
    unsigned sessions_made;

    struct wire *wires[1024];
    size_t wire_count;
    struct asked *asked[8192];
    size_t asked_count;
    struct decoder decoder;
    unsigned completions;
    enum pawl_event_type events[256]; /* All but renewals. */
    size_t event_count;
    unsigned renewals;
    unsigned events_ready;
    unsigned changes;           /* That in-order watches have passed on. */
    enum pawl_status watch_end; /* Of the last such watch that ended. */
    unsigned watched;           /* How often that effect came. */
};

extern struct rig rig;

/* A client with no session; and one with an open session. */
void rig_start_bare(void);
void rig_start(void);
/* The same with another seed, and so other jitter. */
void rig_start_seeded(uint64_t seed);
void rig_stop(void);
/* Runs both ends until neither has more to say. */
void rig_run(void);
/* Lets time pass, with a flush at each deadline. */
void rig_wait(uint64_t duration_ms);
/* Lets time pass until the condition holds, and fails if that takes longer than the budget. */
#define assert_within(budget_ms, condition, ...)                                                   \
    do {                                                                                           \
        uint64_t end_ms = rig.now_ms + (budget_ms);                                                \
        for (rig_run(); !(condition) && rig.now_ms < end_ms; rig_run()) rig.now_ms += STEP_MS;     \
        cr_assert(condition, ##__VA_ARGS__);                                                       \
    } while (0)
/* Closes the replica's connections, as its death does. */
void rig_reset(uint32_t replica);
void rig_fail_over(void);

struct client_ticket ticket(struct told *told);
struct client_ticket ticket_within(struct told *told, uint64_t timeout_ms);
void submit(struct client_handle *handle, struct request request, struct client_ticket ticket);
struct client_handle *open_handle(uint32_t flags, uint64_t events);

/* The oldest request that the test has not taken, which must be of this method. */
struct asked *take(enum method method);
size_t untaken(void);
size_t count_asked(enum method method);
void answer(struct asked *asked, struct result result);
void fail_with(struct asked *asked, struct failure failure);
void notify(struct notice notice);

#define SET ((struct request){.method = METHOD_SET, .path = TEXT("/a")})
#define GET ((struct request){.method = METHOD_GET, .path = TEXT("/a")})
#define ON_HANDLE(name) ((struct request){.method = METHOD_##name})
#define DONE ((struct result){.revision = 1})

#define assert_ended(told, expected)                                                               \
    cr_assert((told).turn != 0 && (told).status == (expected), "turn %u, status %d", (told).turn,  \
              (told).status)
#define assert_events(...)                                                                         \
    do {                                                                                           \
        const enum pawl_event_type expected[] = {__VA_ARGS__};                                     \
        cr_assert_eq(rig.event_count, COUNT_OF(expected));                                         \
        cr_assert_arr_eq(rig.events, expected, sizeof expected);                                   \
    } while (0)
