/* A full log is shared fairly, and keeps no renewal waiting. */
#include "tests/unit/cell/rig.h"

TestSuite(bulk, .timeout = 120);

enum {
    WRITERS = 12,
    LARGE = 32 * 1024
};

/* Its log has room for one change at a time. */
static struct rig *start(void)
{
    struct rig *rig = rig_create(1);
    rig->nodes[1].settings = (struct replica_settings){.master.pipeline_bytes = 1,
                                                       .frontend.buffer_bytes = 12 << 20,
                                                       .peers.budget_bytes = 16 << 20};
    cr_assert_null(node_start(&rig->nodes[1]));
    RIG_UNTIL(rig, node_statistics(&rig->nodes[1]).serving);
    return rig;
}

static struct client connect_as(struct rig *rig, const char *principal)
{
    struct client client = client_greet(rig_master(rig), principal);
    uint64_t nonce[] = {rig->now_ms, 0};
    struct request create = {METHOD_CREATE_SESSION,
                             .create_session.nonce = bytes_of(nonce, sizeof nonce)};
    cr_assert_eq(client_call(&client, create), PAWL_OK);
    client.header.session = client.result.session;
    return client;
}

/* Each is refused as it applies, and so only takes its turn in the log. */
static void send_writes(struct client *client, size_t count, size_t size)
{
    static const uint8_t contents[PAWL_MAX_CONTENTS];
    for (size_t i = 0; i < count; i++)
        client_send(client, (struct request){
                                METHOD_SET, .session = client->header.session,
                                .epoch = client->header.epoch, .number = ++client->header.number,
                                .path = TEXT("/absent"), .contents = {contents, size}});
}

static uint64_t applied(struct rig *rig)
{
    return node_statistics(rig_master(rig)).served.changes;
}

/* How many changes apply until the client has an answer, beside a flood from admin's sessions. */
static uint64_t wait_beside_flood(const char *principal, size_t size)
{
    struct rig *rig = start();
    struct client writers[WRITERS];
    for (size_t i = 0; i < WRITERS; i++) writers[i] = connect_as(rig, "admin");
    struct client other = connect_as(rig, principal);
    for (size_t i = 0; i < WRITERS; i++) send_writes(&writers[i], 4, LARGE);
    RIG_UNTIL(rig, applied(rig) >= WRITERS + 2);
    uint64_t before = applied(rig);
    send_writes(&other, 1, size);
    RIG_UNTIL(rig, other.end->input.size > 0);
    uint64_t waited = applied(rig) - before;
    /* No session has had a second turn before all had a first. */
    for (size_t i = 0; i < WRITERS; i++) cr_assert_gt(writers[i].end->input.size, 0);
    RIG_UNTIL(rig, applied(rig) == 4 * WRITERS + 1);
    rig_destroy(rig);
    return waited;
}

Test(bulk, a_small_change_passes_the_large_ones_of_its_own_principal)
{
    cr_assert_leq(wait_beside_flood("admin", 10), 3);
}

Test(bulk, a_principal_with_one_session_has_as_much_of_the_log_as_one_with_many)
{
    cr_assert_leq(wait_beside_flood("bob", LARGE), 3);
    cr_assert_geq(wait_beside_flood("admin", LARGE), WRITERS / 2);
}

Test(bulk, a_renewal_passes_its_sessions_waiting_change_but_a_hasty_writer_is_left_unread)
{
    struct rig *rig = start();
    struct client busy = connect_as(rig, "admin");
    struct client patient = connect_as(rig, "admin");
    struct client hasty = connect_as(rig, "admin");
    send_writes(&busy, 500, 10);
    RIG_UNTIL(rig, applied(rig) > 0);
    send_writes(&patient, 1, PAWL_MAX_CONTENTS);
    send_writes(&hasty, 3, PAWL_MAX_CONTENTS);
    cr_assert_eq(client_call(&patient, (struct request){METHOD_KEEPALIVE}), PAWL_OK);
    cr_assert_lt(applied(rig), 500);
    cr_assert(hasty.end->other->paused && !patient.end->other->paused);
    RIG_UNTIL(rig, applied(rig) == 504);
    rig_destroy(rig);
}

/* Keeps the log full for that long, with so little that the connection is always read. */
static void keep_log_full(struct client *client, uint64_t duration_ms)
{
    struct rig *rig = client->rig;
    for (uint64_t end_ms = rig->now_ms + duration_ms; rig->now_ms < end_ms; rig_run(rig, 200)) {
        client_send(client,
                    (struct request){METHOD_KEEPALIVE, client->header.session, client->header.epoch,
                                     client->header.number, client->header.number});
        send_writes(client, 3, 10);
        rig_step(rig);
        cr_assert_not(client->end->other->paused);
    }
}

Test(bulk, a_silent_session_expires_though_others_on_its_connection_wait_for_the_log)
{
    struct rig *rig = start();
    struct client client = connect_as(rig, "admin");
    uint64_t nonce[] = {0, 1};
    struct request create = {METHOD_CREATE_SESSION,
                             .create_session.nonce = bytes_of(nonce, sizeof nonce)};
    cr_assert_eq(client_call(&client, create), PAWL_OK);
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, 2);
    keep_log_full(&client, PAWL_DEFAULT_LEASE_MS + 1000);
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, 1);
    rig_destroy(rig);
}

Test(bulk, a_session_that_is_left_unread_for_its_principals_waiting_changes_does_not_expire)
{
    enum {
        LEASE_MS = 1000
    };
    struct rig *rig = start();
    struct client writers[WRITERS];
    for (size_t i = 0; i < WRITERS; i++) writers[i] = connect_as(rig, "admin");
    struct client unread = client_greet(rig_master(rig), "admin");
    uint64_t nonce[] = {0, 1};
    struct request create = {METHOD_CREATE_SESSION,
                             .create_session = {bytes_of(nonce, sizeof nonce), LEASE_MS}};
    cr_assert_eq(client_call(&unread, create), PAWL_OK);
    unread.header.session = unread.result.session;
    for (size_t i = 0; i < 2; i++) send_writes(&writers[i], 1000, 10);
    RIG_UNTIL(rig, applied(rig) > 0);
    for (size_t i = 2; i < WRITERS; i++) send_writes(&writers[i], 1, PAWL_MAX_CONTENTS);
    send_writes(&unread, 1, PAWL_MAX_CONTENTS);
    rig_run(rig, LEASE_MS + 500);
    cr_assert(unread.end->other->paused);
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, WRITERS + 1);
    rig_destroy(rig);
}

/* Their results are never confirmed. */
static void send_reads(struct client *client, size_t count, const char *path)
{
    struct operation get = {PAWL_DO_GET, text_of(path)};
    for (size_t i = 0; i < count; i++)
        client_send(client,
                    (struct request){METHOD_TRANSACT, client->header.session, client->header.epoch,
                                     ++client->header.number, .transact.then = {&get, 1}});
}

Test(bulk, silent_sessions_expire_though_their_unread_changes_lack_room_for_results)
{
    static const uint8_t contents[LARGE];
    struct rig *rig = start();
    struct client silent[] = {connect_as(rig, "admin"), connect_as(rig, "admin")};
    struct client busy = connect_as(rig, "bob");
    struct request set = {METHOD_SET, .path = TEXT("/large"), .flags = PAWL_CREATE,
                          .contents = {contents, LARGE}};
    cr_assert_eq(client_call(&silent[0], set), PAWL_OK);
    for (size_t i = 0; i < COUNT_OF(silent); i++) send_reads(&silent[i], 500, "/large");
    rig_run(rig, 4000);
    cr_assert_lt(applied(rig), 1000);
    for (size_t i = 0; i < COUNT_OF(silent); i++) send_writes(&silent[i], 5, PAWL_MAX_CONTENTS);
    rig_run(rig, 100);
    send_writes(&silent[0], 1, 10);
    rig_run(rig, 100);
    cr_assert(silent[0].end->other->paused && silent[1].end->other->paused);
    /* One's expiry may make room for the other's changes, which then do wait for the log. */
    keep_log_full(&busy, 2 * PAWL_DEFAULT_LEASE_MS + 1000);
    cr_assert_eq(node_statistics(rig_master(rig)).sessions, 1);
    rig_destroy(rig);
}
