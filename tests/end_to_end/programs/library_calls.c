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

/* The cell's history holds 1 MiB. */
static void a_copy_of_a_stat_outlasts_its_call_and_equals_the_next(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    struct pawl_handle *handle;
    struct pawl_call *calls[3];
    struct pawl_stat copies[3];
    OK(pawl_open(session, path, PAWL_OPTIONS(.flags = PAWL_READ | PAWL_CACHE | PAWL_CREATE),
                 &handle, NULL));
    OK(pawl_node_stat(session, path, NULL, &calls[0]));
    OK(pawl_get_stat(handle, NULL, &calls[1]));
    OK(pawl_get_stat(handle, NULL, &calls[2])); /* From the cache. */
    for (size_t i = 0; i < 3; i++) {
        copies[i] = *pawl_call_result(calls[i])->stat;
        pawl_call_free(calls[i]);
    }
    finish(session);
    for (size_t i = 0; i < 3; i++)
        REQUIRE(memcmp(&copies[i], &copies[0], sizeof copies[0]) == 0 &&
                strcmp(copies[i].writer, "admin") == 0);
}

static void a_watch_can_start_from_a_cached_listing_after_the_history_has_turned(const char *path)
{
    static char value[32 * 1024];
    struct pawl_session *reader = connect_with(NULL);
    struct pawl_session *writer = connect_with(NULL);
    struct pawl_handle *handle;
    struct pawl_watch *watch;
    struct pawl_call *call;
    OK(pawl_node_create(writer, path, NULL, 0, NULL, NULL));
    char other[PAWL_MAX_PATH];
    snprintf(other, sizeof other, "%s-cached", path);
    OK(pawl_open(reader, other, PAWL_OPTIONS(.flags = PAWL_CACHE | PAWL_CREATE | PAWL_DIRECTORY),
                 &handle, NULL));
    for (int i = 0; i < 38; i++) {
        OK(pawl_node_set(writer, path, value, sizeof value, NULL, NULL));
        OK(pawl_read_dir(handle, PAWL_OPTIONS(.flags = PAWL_CACHE), NULL));
    }
    pawl_read_dir(handle, PAWL_OPTIONS(.flags = PAWL_CACHE, .pipelined = 1), &call);
    OK(pawl_call_wait(call, 0));
    uint64_t next = pawl_call_result(call)->revision + 1;
    OK(pawl_watch_open(reader, other, PAWL_OPTIONS(.flags = PAWL_CHILDREN, .revision = next),
                       &watch, NULL));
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

    struct pawl_watch *watch;
    struct pawl_session *second;
    OK(pawl_watch_open(session, path, NULL, &watch, NULL));
    EXPECT(PAWL_INVALID,
           pawl_watch_next(watch, PAWL_OPTIONS(.flags = PAWL_TRY, .revision = 1), NULL));
    EXPECT(PAWL_INVALID, pawl_session_open(pawl_session_client(session), NULL,
                                           PAWL_OPTIONS(.lock_delay_ms = 1000), &second, NULL));
    finish(session);
}

/* An empty one is what a failed pawl_get_sequencer leaves, and what a failed call's result has. */
static void an_empty_sequencer_is_refused_and_not_taken_for_no_guard(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    struct pawl_handle *handle;
    char sequencer[PAWL_MAX_SEQUENCER];
    OK(pawl_open(session, path, PAWL_OPTIONS(.flags = PAWL_WRITE | PAWL_CREATE), &handle, NULL));
    EXPECT(PAWL_NOT_HOLDER, pawl_get_sequencer(handle, sequencer, sizeof sequencer));
    EXPECT(PAWL_INVALID,
           pawl_node_set(session, path, "x", 1, PAWL_OPTIONS(.sequencer = sequencer), NULL));
    EXPECT(PAWL_INVALID, pawl_set_sequencer(handle, sequencer, NULL, NULL));
    finish(session);
}

static void a_handle_with_a_sequencer_works_only_while_that_grant_stands(const char *path)
{
    struct pawl_session *holder = connect_with(NULL);
    struct pawl_session *session = connect_with(NULL);
    struct pawl_handle *held, *guarded;
    char sequencer[PAWL_MAX_SEQUENCER];
    OK(pawl_lock(holder, path, NULL, &held, NULL));
    OK(pawl_get_sequencer(held, sequencer, sizeof sequencer));
    OK(pawl_open(session, child_of(path),
                 PAWL_OPTIONS(.flags = PAWL_READ | PAWL_WRITE | PAWL_CREATE | PAWL_CACHE), &guarded,
                 NULL));
    OK(pawl_set_contents(guarded, "one", 3, NULL, NULL));
    OK(pawl_get_contents(guarded, NULL, NULL));
    OK(pawl_set_sequencer(guarded, sequencer, NULL, NULL));
    OK(pawl_get_contents(guarded, NULL, NULL));
    OK(pawl_release(held, NULL, NULL));
    OK(pawl_acquire(held, NULL, NULL));
    EXPECT(PAWL_STALE_SEQUENCER, pawl_get_contents(guarded, NULL, NULL));
    EXPECT(PAWL_STALE_SEQUENCER, pawl_set_contents(guarded, "two", 3, NULL, NULL));
    EXPECT(PAWL_STALE_SEQUENCER, pawl_delete(guarded, NULL, NULL));
    OK(pawl_set_sequencer(guarded, NULL, NULL, NULL));
    struct pawl_call *call;
    OK(pawl_get_contents(guarded, NULL, &call));
    REQUIRE(strcmp(pawl_call_result(call)->contents, "one") == 0);
    pawl_call_free(call);
    finish(session);
    finish(holder);
}

static void the_past_can_be_read_by_path_and_through_a_caching_handle(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    struct pawl_handle *handle;
    struct pawl_call *call;
    OK(pawl_node_create(session, path, "old", 3, NULL, &call));
    uint64_t then = pawl_call_result(call)->revision;
    pawl_call_free(call);
    OK(pawl_node_set(session, path, "new", 3, NULL, NULL));
    OK(pawl_open(session, path, PAWL_OPTIONS(.flags = PAWL_CACHE), &handle, NULL));
    for (int turn = 0; turn < 4; turn++) {
        bool past = turn % 2 == 1;
        OK(pawl_get_contents(handle, PAWL_OPTIONS(.revision = past ? then : 0), &call));
        REQUIRE(strcmp(pawl_call_result(call)->contents, past ? "old" : "new") == 0);
        pawl_call_free(call);
    }
    OK(pawl_node_delete(session, path, NULL, NULL));
    OK(pawl_node_get(session, path, PAWL_OPTIONS(.revision = then), &call));
    const struct pawl_result *result = pawl_call_result(call);
    REQUIRE(strcmp(result->contents, "old") == 0 && result->revision == then &&
            result->stat->revision == then);
    pawl_call_free(call);
    EXPECT(PAWL_NOT_FOUND, pawl_node_stat(session, path, PAWL_OPTIONS(.revision = then - 1), NULL));
    finish(session);
}

static void pages_at_one_revision_give_each_child_once_while_the_directory_changes(const char *path)
{
    static const char names[] = "bcdefgh";
    struct pawl_session *session = connect_with(NULL);
    char child[PAWL_MAX_PATH], listed[2 * sizeof names] = "";
    for (const char *name = names; *name != '\0'; name++) {
        snprintf(child, sizeof child, "%s/%c", path, *name);
        OK(pawl_node_create(session, child, name, 1, PAWL_OPTIONS(.flags = PAWL_PARENTS), NULL));
    }
    struct pawl_options options = *PAWL_OPTIONS(.flags = PAWL_WITH_CONTENTS, .limit = 2);
    struct pawl_call *page = NULL;
    size_t count = 0;
    do {
        struct pawl_call *former = page;
        OK(pawl_node_list(session, path, &options, &page));
        pawl_call_free(former);
        const struct pawl_result *result = pawl_call_result(page);
        REQUIRE(result->count <= options.limit && count + result->count < sizeof listed);
        for (size_t i = 0; i < result->count; i++) listed[count++] = result->nodes[i]->contents[0];
        if (options.revision == 0) OK(pawl_node_delete(session, child, NULL, NULL));
        OK(pawl_node_set(session, child_of(path), "x", 1, PAWL_OPTIONS(.flags = PAWL_CREATE),
                         NULL));
        options.revision = result->revision;
        options.after = result->next;
    } while (pawl_call_result(page)->more);
    pawl_call_free(page);
    REQUIRE(strcmp(listed, names) == 0);
    finish(session);
}

static void note_token(void *token, const struct pawl_event *event)
{
    *(uint64_t *)token = event->token;
}

static void a_conflict_is_not_lost_behind_that_of_an_earlier_grant(const char *path)
{
    struct pawl_client *client;
    struct pawl_session *session;
    struct pawl_handle *handle, *rival;
    uint64_t token = 0, contested = 0;
    OK(pawl_client_open(PAWL_CLIENT_OPTIONS(.manual_dispatch = 1, .timeout_ms = 50000), &client));
    OK(pawl_session_open(client, NULL, NULL, &session, NULL));
    OK(pawl_open(session, path,
                 PAWL_OPTIONS(.flags = PAWL_WRITE | PAWL_CREATE, .events = PAWL_EVENT_CONFLICT,
                              .on_event = note_token, .event_context = &contested),
                 &handle, NULL));
    for (int turn = 0; turn < 2; turn++) {
        if (turn > 0) OK(pawl_release(handle, NULL, NULL));
        OK(pawl_acquire(handle, NULL, NULL));
        OK(pawl_holding(handle, &token));
        EXPECT(PAWL_PENDING, pawl_lock(session, path, PAWL_OPTIONS(.pipelined = 1), &rival, NULL));
        OK(pawl_close(rival, NULL, NULL));
    }
    OK(pawl_client_dispatch(client, 0));
    REQUIRE(contested == token);
    pawl_client_close(client);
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
        CHECK(a_copy_of_a_stat_outlasts_its_call_and_equals_the_next),
        CHECK(a_watch_can_start_from_a_cached_listing_after_the_history_has_turned),
        CHECK(a_transaction_reaches_a_watch_whole_and_before_a_read_shows_it),
        CHECK(a_handle_hears_of_its_node_its_children_and_its_rivals),
        CHECK(options_that_cannot_be_honoured_are_refused),
        CHECK(an_empty_sequencer_is_refused_and_not_taken_for_no_guard),
        CHECK(a_handle_with_a_sequencer_works_only_while_that_grant_stands),
        CHECK(the_past_can_be_read_by_path_and_through_a_caching_handle),
        CHECK(pages_at_one_revision_give_each_child_once_while_the_directory_changes),
        CHECK(a_conflict_is_not_lost_behind_that_of_an_earlier_grant),
        CHECK(one_client_carries_many_sessions_and_closes_them_all),
        {0},
    };
    return run_check(checks, argc, argv);
}
