/* tests/unit/handles/fixture.h: one replica's handles with a store in memory, driven as the cell
 * drives them. Session 1 is admin's, 2 and 3 are alice's, and the rest are bob's. */
#pragma once

#include "common/base/buffer.h"
#include "handles/handles.h"

#include <criterion/criterion.h>

enum {
    ADMIN = 1,
    ALICE = 2,
    ALICE_AGAIN = 3,
    BOB = 4,
    BOB_AGAIN = 5,
};

#define ROOMY_HISTORY ((size_t)32 * 1024 * 1024)
#define LOCKING (PAWL_READ | PAWL_WRITE | PAWL_CREATE)
#define BYTES(literal) text_bytes(TEXT(literal))

struct kept_record {
    struct buffer key;
    struct buffer value;
    uint64_t save; /* The last one that wrote it. */
};

struct fixture {
    struct record_sink sink;
    struct handles *handles;
    uint32_t cell_version;
    size_t history_bytes;
    size_t audit_bytes;          /* From the next load on. */
    struct kept_record *records; /* In key order. */
    size_t record_count;
    uint64_t saves;
    /* If set, it is told of each record that a save writes or erases. */
    void (*on_record)(void *context, struct bytes key, bool is_new);
    void *context;
    size_t writes;        /* Puts and erases by the last save, history apart, */
    size_t written_bytes; /* and their size. */
    uint64_t time_ms;
    uint64_t number; /* Of the last change. */
    uint64_t last_handle;
    struct result result;
    struct refusal refusal;
    struct buffer words;
};

/* Both run at the latest cell version. The second was founded at the first, so its root is open. */
struct fixture *fixture_found(uint32_t founding_version, size_t history_bytes);
struct fixture *fixture_start(size_t history_bytes);
void fixture_set_version(struct fixture *fixture, uint32_t cell_version);
void fixture_stop(struct fixture *fixture);
void fixture_save(struct fixture *fixture);
/* Replaces the state with what the store holds. False if that is refused as damaged. */
bool fixture_load(struct fixture *fixture);
void fixture_check(const struct fixture *fixture);
/* Checks the state before and after. */
void fixture_restart(struct fixture *fixture);

struct text principal_of(uint64_t session);
/* Validates and makes a change or a read. */
enum pawl_status ask(struct fixture *fixture, uint64_t session, struct request request);
#define ASK(session, ...) ask(cell, session, (struct request){__VA_ARGS__})
#define EXPECT(wanted, session, ...)                                                               \
    cr_assert_eq(ASK(session, __VA_ARGS__), wanted, "got %s: %s",                                  \
                 status_name(cell->refusal.failure.status), cell->refusal.message)
#define MUST(session, ...) EXPECT(PAWL_OK, session, __VA_ARGS__)
#define OPERATIONS(...)                                                                            \
    {                                                                                              \
        (struct operation[]){__VA_ARGS__},                                                         \
            sizeof((struct operation[]){__VA_ARGS__}) / sizeof(struct operation)                   \
    }
#define ENTRIES(...)                                                                               \
    {                                                                                              \
        (struct acl_entry[]){__VA_ARGS__},                                                         \
            sizeof((struct acl_entry[]){__VA_ARGS__}) / sizeof(struct acl_entry)                   \
    }
#define CREDENTIALS(...)                                                                           \
    {                                                                                              \
        (struct credential[]){__VA_ARGS__},                                                        \
            sizeof((struct credential[]){__VA_ARGS__}) / sizeof(struct credential)                 \
    }
/* A transaction with no conditions, and a read of several things. */
#define DOING(...) METHOD_TRANSACT, .transact.then = OPERATIONS(__VA_ARGS__)
#define READING(...) METHOD_READ, .read.operations = OPERATIONS(__VA_ARGS__)

/* Each of these must succeed. Their strings last until the next of them. */
uint64_t put(uint64_t session, const char *path, const char *contents);
uint64_t open_node(uint64_t session, const char *path, uint32_t flags);
const char *contents_at(const char *path, uint64_t revision);
struct pawl_stat stat_at(const char *path, uint64_t revision);
/* Every page of a listing: its paths, each followed by a space. */
const char *paths_listed(uint64_t session, struct request request);
/* The consequences' notices, as "granted:SESSION " and the like. */
const char *notices_sent(void);
/* Everything after `after`, as "created:PATH=CONTENTS " and the like. */
const char *changes_seen(uint64_t session, const char *path, uint32_t flags, uint64_t after);
struct pawl_quota use_of(uint64_t session);
void expire(uint64_t session);

/* The state of the suites that need only one. */
extern struct fixture *cell;
void cell_start(void);
void cell_stop(void);
#define SUITE(name) TestSuite(name, .init = cell_start, .fini = cell_stop, .timeout = 120)
