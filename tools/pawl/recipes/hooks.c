#include "tools/pawl/recipes/hooks.h"

#include "common/base/thread.h"
#include "tools/pawl/exec/line.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/recipes.h"
#include "tools/pawl/run/signals.h"

#include <stdatomic.h>

/* A thread that waits for a newer version. */
struct lookout {
    struct invocation *call;
    uint64_t revision;
    bool was_asked;
    struct pawl_agent *agent; /* NULL if there is no thread. */
    pthread_t thread;
    atomic_bool has_seen_one;
};

static void *await_newer_version(void *context)
{
    struct lookout *lookout = context;
    struct pawl_set *version;
    lookout->has_seen_one = pawl_fetch_next(lookout->agent, lookout->call->operands[0],
                                            lookout->revision, NULL, &version) == PAWL_OK;
    pawl_set_free(version);
    signals_wake();
    return NULL;
}

static void start_lookout(struct lookout *lookout)
{
    struct pawl_client *client;
    struct pawl_session_options options = recipe_session_options(lookout->call);
    if (connect_client(lookout->call, &client) != EXIT_DONE ||
        report_status(pawl_agent_open(client, &options, &lookout->agent)) != EXIT_DONE)
        return;
    int error = thread_start(&lookout->thread, await_newer_version, lookout);
    if (error == 0) return;
    report_note("cannot look for a newer version while a line runs: %s", thread_explain(error));
    pawl_agent_close(lookout->agent);
    lookout->agent = NULL;
}

static void end_lookout(struct lookout *lookout)
{
    if (lookout->agent == NULL) return;
    pawl_agent_poison(lookout->agent);
    pthread_join(lookout->thread, NULL);
    pawl_agent_close(lookout->agent);
}

static bool is_outdated(void *context)
{
    struct lookout *lookout = context;
    if (!lookout->was_asked) start_lookout(lookout);
    lookout->was_asked = true;
    return lookout->has_seen_one;
}

static int run_hook(struct invocation *call, struct shell_line line, uint64_t current,
                    char **problem)
{
    *problem = NULL;
    if (!option_given(call, line.option)) return EXIT_DONE;
    struct lookout lookout = {call, current};
    line.is_outdated = option_given(call, "follow") ? is_outdated : NULL;
    line.context = &lookout;
    line.newer = "version";
    int status = line_run(call, &line, problem);
    end_lookout(&lookout);
    return status;
}

int hooks_check(struct invocation *call, uint64_t revision, uint64_t current, const char *folder,
                char **problem)
{
    struct shell_line line = {"check", revision, .folder = folder, .is_quoted = true};
    return run_hook(call, line, current, problem);
}

int hooks_reload(struct invocation *call, uint64_t revision, uint64_t current, char **problem)
{
    return run_hook(call, (struct shell_line){"exec", revision}, current, problem);
}
