#include "tools/pawl/exec/reaction.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "tools/pawl/exec/line.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/run/signals.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    FIRST_RETRY_MS = 1000,
    LAST_RETRY_MS = 60000
};

struct followed_state {
    struct buffer text;
    uint64_t revision;
};

static struct {
    struct invocation *call; /* NULL without --exec. */
    int (*follow)(struct invocation *call);
    struct buffer draft; /* The follower's alone. */

    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t line_ended;
    struct followed_state next;
    bool has_next;
    bool is_awaited; /* The follower knows of a change, and is waiting for its turn. */
    bool is_running;
    bool has_ended;
    int status; /* The follower's, once it has ended. */
} reaction = {.mutex = PTHREAD_MUTEX_INITIALIZER, .line_ended = PTHREAD_COND_INITIALIZER};

int reaction_check_options(const struct invocation *call)
{
    if (option_given(call, "exec-timeout") && !option_given(call, "exec"))
        return report_usage(call, "--exec-timeout does nothing without --exec");
    return line_check_not_blank(call, "exec");
}

int reaction_deliver(uint64_t revision)
{
    if (reaction.call == NULL) return output_flush();
    pthread_mutex_lock(&reaction.mutex);
    buffer_free(&reaction.next.text);
    reaction.next = (struct followed_state){reaction.draft, revision};
    reaction.has_next = true;
    pthread_mutex_unlock(&reaction.mutex);
    reaction.draft = (struct buffer){0};
    signals_wake();
    return EXIT_DONE;
}

void reaction_await_turn(void)
{
    reaction.draft.size = 0;
    pthread_mutex_lock(&reaction.mutex);
    while (reaction.has_next || reaction.is_running) {
        reaction.is_awaited = true;
        signals_wake();
        pthread_cond_wait(&reaction.line_ended, &reaction.mutex);
    }
    reaction.is_awaited = false;
    pthread_mutex_unlock(&reaction.mutex);
}

static void *run_follower(void *unused)
{
    int status = reaction.follow(reaction.call);
    pthread_mutex_lock(&reaction.mutex);
    reaction.status = status;
    reaction.has_ended = true;
    pthread_mutex_unlock(&reaction.mutex);
    signals_wake();
    return unused;
}

static bool is_outdated(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&reaction.mutex);
    bool has_news = reaction.has_next || reaction.is_awaited || reaction.has_ended;
    pthread_mutex_unlock(&reaction.mutex);
    return has_news;
}

/* Returns when to run it again, or NEVER. */
static uint64_t run_line(const struct followed_state *state, uint64_t pause_ms)
{
    struct bytes input = buffer_bytes(&state->text);
    struct shell_line line = {"exec", state->revision, &input, .is_outdated = is_outdated,
                              .newer = "state"};
    char *problem;
    int status = line_run(reaction.call, &line, &problem);
    signals_catch();
    if (status != EXIT_DONE)
        report_note("%s; it runs again at the next change, or in %s", problem,
                    age_words(pause_ms).text);
    free(problem);
    pthread_mutex_lock(&reaction.mutex);
    reaction.is_running = false;
    pthread_cond_broadcast(&reaction.line_ended);
    pthread_mutex_unlock(&reaction.mutex);
    return status != EXIT_DONE ? clock_now_ms() + pause_ms : NEVER;
}

static void run_lines(void)
{
    struct followed_state state = {0};
    uint64_t retry_ms = NEVER, pause_ms = FIRST_RETRY_MS;
    for (bool has_ended = false; !has_ended;) {
        int signal_number = signals_next_fatal();
        if (signal_number != 0) signals_die_by(signal_number);
        pthread_mutex_lock(&reaction.mutex);
        has_ended = reaction.has_ended;
        bool is_due = reaction.has_next || clock_now_ms() >= retry_ms;
        if (reaction.has_next) {
            buffer_free(&state.text);
            state = reaction.next;
            reaction.next = (struct followed_state){0};
            reaction.has_next = false;
            pause_ms = FIRST_RETRY_MS;
        }
        reaction.is_running = is_due;
        pthread_mutex_unlock(&reaction.mutex);
        if (is_due) {
            retry_ms = run_line(&state, pause_ms);
            pause_ms = MIN(2 * pause_ms, LAST_RETRY_MS);
        } else if (!has_ended) {
            signals_sleep(NULL, 0, retry_ms);
        }
    }
    buffer_free(&state.text);
}

int reaction_run(struct invocation *call, int (*follow)(struct invocation *call))
{
    if (!option_given(call, "exec")) {
        output_end_with_reader();
        return follow(call);
    }
    reaction.call = call;
    reaction.follow = follow;
    signals_catch();
    output_divert(&reaction.draft);
    pthread_t follower;
    int error = thread_start(&follower, run_follower, NULL);
    if (error == 0) {
        run_lines();
        pthread_join(follower, NULL);
    }
    output_divert(NULL);
    buffer_free(&reaction.draft);
    signals_restore();
    if (error != 0) return report(EXIT_NO, "cannot start a thread: %s", thread_explain(error));
    return reaction.status;
}
