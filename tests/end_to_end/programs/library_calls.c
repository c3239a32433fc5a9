/* libpawl's calls on a healthy cell. */
#include "tests/end_to_end/programs/library_checks.h"

static const char *child_of(const char *path)
{
    static char child[PAWL_MAX_PATH];
    snprintf(child, sizeof child, "%s/child", path);
    return child;
}

static void a_handle_is_stale_once_its_node_is_made_again(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    struct pawl_session *other = connect_with(NULL);
    struct pawl_handle *handle;
    OK(pawl_open(session, path, PAWL_OPTIONS(.flags = PAWL_READ | PAWL_WRITE | PAWL_CREATE),
                 &handle, NULL));
    OK(pawl_node_delete(other, path, NULL, NULL));
    OK(pawl_node_create(other, path, "new", 3, NULL, NULL));
    EXPECT(PAWL_NODE_DELETED, pawl_set_contents(handle, "old", 3, NULL, NULL));
    EXPECT(PAWL_NODE_DELETED, pawl_get_contents(handle, NULL, NULL));
    EXPECT(PAWL_NODE_DELETED, pawl_acquire(handle, NULL, NULL));
    OK(pawl_close(handle, NULL, NULL));
    finish(other);
    finish(session);
}

static void an_election_passes_on_with_a_larger_token_and_fences_the_old(const char *path)
{
    struct pawl_session *first = connect_with(NULL);
    struct pawl_session *second = connect_with(NULL);
    struct pawl_handle *master, *standby;
    struct pawl_call *won, *waiting, *leader;
    EXPECT(PAWL_NO_LEADER, pawl_leader(first, path, NULL, NULL));
    OK(pawl_elect(first, path, "a", 1, NULL, &master, &won));
    EXPECT(PAWL_LOCK_HELD,
           pawl_lock(second, path, PAWL_OPTIONS(.flags = PAWL_TRY), &standby, NULL));
    EXPECT(PAWL_TIMED_OUT,
           pawl_lock(second, path, PAWL_OPTIONS(.timeout_ms = 500), &standby, NULL));
    REQUIRE(standby == NULL);
    EXPECT(PAWL_PENDING,
           pawl_elect(second, path, "b", 1, PAWL_OPTIONS(.pipelined = 1), &standby, &waiting));
    finish(first);
    OK(pawl_call_wait(waiting, PAWL_FOREVER));
    REQUIRE(pawl_call_result(waiting)->token > pawl_call_result(won)->token);
    OK(pawl_leader(second, path, NULL, &leader));
    REQUIRE(strcmp(pawl_call_result(leader)->contents, "b") == 0);
    EXPECT(PAWL_STALE_SEQUENCER,
           pawl_node_set(second, path, "a", 1,
                         PAWL_OPTIONS(.sequencer = pawl_call_result(won)->sequencer), NULL));
    pawl_call_free(won);
    pawl_call_free(waiting);
    pawl_call_free(leader);
    finish(second);
}

static void a_cached_read_is_never_stale(const char *path)
{
    struct pawl_session *reader = connect_with(NULL);
    struct pawl_session *writer = connect_with(NULL);
    struct pawl_handle *handle;
    struct pawl_call *call;
    OK(pawl_open(reader, path, PAWL_OPTIONS(.flags = PAWL_CACHE | PAWL_CREATE | PAWL_DIRECTORY),
                 &handle, NULL));
    for (int value = 'a'; value <= 'z'; value++) {
        OK(pawl_node_set(writer, path, &(char){(char)value}, 1, NULL, NULL));
        OK(pawl_get_contents(handle, NULL, NULL));
        /* Only the cache can have an answer before the call has been waited for. */
        pawl_get_contents(handle, PAWL_OPTIONS(.pipelined = 1), &call);
        OK(pawl_call_wait(call, 0));
        REQUIRE(pawl_call_result(call)->contents[0] == value);
        pawl_call_free(call);
    }
    EXPECT(PAWL_NOT_FOUND, pawl_get_stat(handle, PAWL_OPTIONS(.child = "child"), NULL));
    OK(pawl_read_dir(handle, PAWL_OPTIONS(.flags = PAWL_CACHE), NULL));
    OK(pawl_node_create(writer, child_of(path), NULL, 0, NULL, NULL));
    OK(pawl_get_stat(handle, PAWL_OPTIONS(.child = "child"), NULL));
    OK(pawl_read_dir(handle, PAWL_OPTIONS(.flags = PAWL_CACHE), &call));
    REQUIRE(pawl_call_result(call)->count == 1);
    REQUIRE(strcmp(pawl_call_result(call)->nodes[0]->name, "child") == 0);
    pawl_call_free(call);
    finish(writer);
    finish(reader);
}

static void a_transaction_reaches_a_watch_whole_and_before_a_read_shows_it(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    struct pawl_watch *watch;
    struct pawl_call *call;
    OK(pawl_watch_open(session, path, PAWL_OPTIONS(.flags = PAWL_RECURSIVE), &watch, NULL));
    struct pawl_transaction *both = pawl_transaction_create();
    pawl_transaction_if(both, PAWL_IF_ABSENT, path, 0, NULL, 0);
    pawl_transaction_then(both, PAWL_DO_CREATE, path, NULL, 0, PAWL_DIRECTORY, PAWL_PERMANENT);
    pawl_transaction_then(both, PAWL_DO_CREATE, child_of(path), "x", 1, 0, PAWL_PERMANENT);
    pawl_transaction_else(both, PAWL_DO_GET, child_of(path), NULL, 0, 0, PAWL_PERMANENT);
    OK(pawl_transact(session, both, NULL, NULL));
    OK(pawl_transact(session, both, NULL, &call));
    const struct pawl_result *result = pawl_call_result(call);
    REQUIRE(!result->succeeded && result->position == 1 && result->nodes[0]->contents[0] == 'x');
    pawl_call_free(call);
    pawl_transaction_free(both);

    OK(pawl_watch_next(watch, PAWL_OPTIONS(.flags = PAWL_TRY), &call));
    result = pawl_call_result(call);
    REQUIRE(result->count == 2 && result->changes[0]->revision == result->changes[1]->revision);
    pawl_call_free(call);
    EXPECT(PAWL_PENDING, pawl_watch_next(watch, PAWL_OPTIONS(.pipelined = 1), &call));
    pawl_watch_poison(watch);
    collect(PAWL_POISONED, call);
    finish(session);
}

static sem_t heard;
static uint32_t heard_type;

static void hear(void *context, const struct pawl_event *event)
{
    (void)context;
    heard_type = event->type;
    sem_post(&heard);
}

static bool hears(enum pawl_event_type type)
{
    sem_wait(&heard);
    return heard_type == type;
}

static void a_handle_hears_of_its_node_its_children_and_its_rivals(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    struct pawl_session *other = connect_with(NULL);
    struct pawl_handle *handle, *rival;
    struct pawl_call *waiting;
    sem_init(&heard, 0, 0);
    uint64_t events = PAWL_EVENT_ACQUIRED | PAWL_EVENT_CONFLICT | PAWL_EVENT_INVALID |
                      PAWL_EVENT_CONTENTS_CHANGED | PAWL_EVENT_CHILD_ADDED |
                      PAWL_EVENT_CHILD_CHANGED | PAWL_EVENT_CHILD_REMOVED;
    OK(pawl_lock(session, path, PAWL_OPTIONS(.events = events, .on_event = hear), &handle, NULL));
    REQUIRE(hears(PAWL_EVENT_ACQUIRED));
    OK(pawl_node_set(other, path, "x", 1, NULL, NULL));
    REQUIRE(hears(PAWL_EVENT_CONTENTS_CHANGED));
    OK(pawl_node_create(other, child_of(path), NULL, 0, NULL, NULL));
    REQUIRE(hears(PAWL_EVENT_CHILD_ADDED));
    OK(pawl_node_set(other, child_of(path), "x", 1, NULL, NULL));
    REQUIRE(hears(PAWL_EVENT_CHILD_CHANGED));
    OK(pawl_node_delete(other, child_of(path), NULL, NULL));
    REQUIRE(hears(PAWL_EVENT_CHILD_REMOVED));
    pawl_lock(other, path, PAWL_OPTIONS(.pipelined = 1), &rival, &waiting);
    REQUIRE(hears(PAWL_EVENT_CONFLICT));
    OK(pawl_release(handle, NULL, NULL));
    collect(PAWL_OK, waiting);
    OK(pawl_delete(rival, NULL, NULL));
    REQUIRE(hears(PAWL_EVENT_INVALID));
    finish(other);
    finish(session);
}

static void options_that_cannot_be_honoured_are_refused(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    EXPECT(PAWL_INVALID, pawl_node_get(session, path, PAWL_OPTIONS(.if_revision = 1), NULL));
    REQUIRE(strstr(pawl_message(), "if_revision") != NULL);
    EXPECT(PAWL_INVALID, pawl_node_get(session, path, &(struct pawl_options){0}, NULL));
    EXPECT(PAWL_INVALID, pawl_node_get(session, "no/slash", NULL, NULL));
    struct {
        struct pawl_options known;
        uint64_t later;
    } newer = {.known.size = sizeof newer};
    EXPECT(PAWL_NOT_FOUND, pawl_node_get(session, path, &newer.known, NULL));
    newer.later = 1;
    EXPECT(PAWL_UNSUPPORTED, pawl_node_get(session, path, &newer.known, NULL));
    finish(session);
}

enum {
    SESSIONS = 2000
};

static void one_client_carries_many_sessions_and_closes_them_all(const char *path)
{
    static struct pawl_call *calls[SESSIONS];
    struct pawl_client *client;
    struct pawl_session *session;
    struct pawl_handle *handle;
    OK(pawl_client_open(PAWL_CLIENT_OPTIONS(.timeout_ms = 50000), &client));
    for (size_t i = 0; i < SESSIONS; i++) {
        pawl_session_open(client, NULL, PAWL_OPTIONS(.pipelined = 1), &session, NULL);
        pawl_lock(session, path, PAWL_OPTIONS(.pipelined = 1, .mode = PAWL_SHARED), &handle,
                  &calls[i]);
    }
    for (size_t i = 0; i < SESSIONS; i++) collect(PAWL_OK, calls[i]);
    pawl_client_close(client);
    session = connect_with(NULL);
    EXPECT(PAWL_NOT_FOUND, pawl_node_stat(session, path, NULL, NULL));
    finish(session);
}

int main(int argc, char **argv)
{
    static const struct check checks[] = {
        CHECK(a_handle_is_stale_once_its_node_is_made_again),
        CHECK(an_election_passes_on_with_a_larger_token_and_fences_the_old),
        CHECK(a_cached_read_is_never_stale),
        CHECK(a_transaction_reaches_a_watch_whole_and_before_a_read_shows_it),
        CHECK(a_handle_hears_of_its_node_its_children_and_its_rivals),
        CHECK(options_that_cannot_be_honoured_are_refused),
        CHECK(one_client_carries_many_sessions_and_closes_them_all),
        {0},
    };
    return run_check(checks, argc, argv);
}
