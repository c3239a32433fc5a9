/* A configuration of many files, guarded by a marker.
 *
 *   ready_marker write ROUND COUNT [PID]   deletes /ready, pipelines COUNT writes of ROUND, creates
 *                                          /ready, and prints the time. Half-way it kills PID.
 *   ready_marker read LAST_ROUND COUNT     checks what a reader sees, up to that round.
 */
#include "tests/end_to_end/programs/ordered.h"

#include <signal.h>

#define FILES "/configuration"

static void write_round(struct pawl_session *session, const char *round, size_t count, pid_t victim)
{
    struct pawl_call **calls = (struct pawl_call **)calloc(count, sizeof *calls);
    REQUIRE(calls != NULL);
    uint64_t began_ms = pawl_now_ms();
    REQUIRE(pawl_node_delete(session, "/ready", PAWL_OPTIONS(.pipelined = 1), NULL) ==
            PAWL_PENDING);
    for (size_t i = 0; i < count; i++) {
        pawl_node_set(session, numbered(FILES "/", i).text, round, strlen(round),
                      PAWL_OPTIONS(.pipelined = 1, .flags = PAWL_CREATE | PAWL_PARENTS), &calls[i]);
        if (victim == 0 || i != count / 2) continue;
        MUST(pawl_call_wait(calls[i / 4], PAWL_FOREVER));
        REQUIRE(kill(victim, SIGKILL) == 0);
    }
    MUST(pawl_node_create(session, "/ready", round, strlen(round), NULL, NULL));
    uint64_t took_ms = pawl_now_ms() - began_ms, revision = 0;
    for (size_t i = 0; i < count; i++) {
        MUST(pawl_call_wait(calls[i], 0));
        REQUIRE(pawl_call_result(calls[i])->revision > revision);
        revision = pawl_call_result(calls[i])->revision;
        pawl_call_free(calls[i]);
    }
    free((void *)calls);
    SAY("%zu writes between the two markers took %" PRIu64 " ms\n", count, took_ms);
}

struct reader {
    struct pawl_session *session;
    struct pawl_watch *watch;
    uint64_t round; /* Zero while it knows that the marker has gone. */
};

static enum pawl_status hear_news(struct reader *reader, uint32_t flags)
{
    struct pawl_call *call;
    enum pawl_status status = pawl_watch_next(reader->watch, PAWL_OPTIONS(.flags = flags), &call);
    REQUIRE(status == PAWL_OK || status == PAWL_TIMED_OUT);
    const struct pawl_result *result = pawl_call_result(call);
    for (size_t i = 0; i < result->count; i++)
        reader->round = number_in(result->changes[i]->contents);
    pawl_call_free(call);
    return status;
}

/* False if it is a later round's, of which the reader must have had word already. */
static bool is_of_round(struct reader *reader, uint64_t round, const char *contents)
{
    REQUIRE(number_in(contents) >= round);
    if (number_in(contents) == round) return true;
    MUST(hear_news(reader, PAWL_TRY));
    SAY("warned %" PRIu64 "\n", round);
    return false;
}

static bool read_all(struct reader *reader, uint64_t round, size_t count)
{
    struct name after = {""};
    size_t seen = 0;
    bool is_whole = true;
    for (bool more = true; more && is_whole;) {
        struct pawl_call *page;
        MUST(pawl_node_list(reader->session, FILES,
                            PAWL_OPTIONS(.flags = PAWL_WITH_CONTENTS, .after = after.text), &page));
        const struct pawl_result *result = pawl_call_result(page);
        for (size_t i = 0; i < result->count && is_whole; i++, seen++)
            is_whole = is_of_round(reader, round, result->nodes[i]->contents);
        more = result->more;
        snprintf(after.text, sizeof after.text, "%s", result->next);
        pawl_call_free(page);
    }
    REQUIRE(!is_whole || seen == count);
    if (is_whole) SAY("whole %" PRIu64 "\n", round);
    return is_whole;
}

static void read_until_it_changes(struct reader *reader, uint64_t round, size_t count)
{
    /* By turns the first file to be written, and one that only the next master writes. */
    struct name path = numbered(FILES "/", round % 2 == 0 ? 0 : count - 1);
    for (bool is_same = true; is_same; usleep(200)) {
        struct pawl_call *call;
        MUST(pawl_node_get(reader->session, path.text, NULL, &call));
        is_same = is_of_round(reader, round, pawl_call_result(call)->contents);
        pawl_call_free(call);
    }
}

static void read_rounds(struct pawl_session *session, uint64_t last_round, size_t count)
{
    struct reader reader = {.session = session};
    MUST(pawl_watch_open(session, "/ready", PAWL_OPTIONS(.flags = PAWL_WITH_CONTENTS),
                         &reader.watch, NULL));
    SAY("watching\n");
    for (uint64_t round = 0; round != last_round;) {
        while (reader.round == 0) hear_news(&reader, 0);
        round = reader.round;
        if (read_all(&reader, round, count) && round != last_round)
            read_until_it_changes(&reader, round, count);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 4);
    struct pawl_session *session = connected();
    if (strcmp(argv[1], "write") == 0)
        write_round(session, argv[2], number_in(argv[3]), argc > 4 ? (pid_t)number_in(argv[4]) : 0);
    else
        read_rounds(session, number_in(argv[2]), number_in(argv[3]));
    pawl_session_close(session, NULL, NULL);
    return 0;
}
