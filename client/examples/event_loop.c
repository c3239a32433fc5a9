/* libpawl inside a program's own event loop: event_loop PATH. Each piece of input is written to the
 * file, and each change to the file, by anyone, is printed. Nothing blocks but poll, and every
 * callback runs on this thread. It ends with its input. */
#include <inttypes.h>
#include <pawl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

struct program {
    struct pawl_watch *watch;
    int has_failed;
};

static void note_failure(void *context, struct pawl_call *call)
{
    struct program *program = context;
    if (pawl_call_result(call)->status == PAWL_OK || program->watch == NULL) return;
    fprintf(stderr, "%s\n", pawl_call_result(call)->message);
    program->has_failed = 1;
}

/* A call that is refused at once never calls back. */
static void expect_pending(struct program *program, enum pawl_status status)
{
    if (status == PAWL_PENDING) return;
    fprintf(stderr, "%s\n", pawl_message());
    program->has_failed = 1;
}

static void on_changes(void *context, struct pawl_call *call)
{
    struct program *program = context;
    const struct pawl_result *result = pawl_call_result(call);
    for (size_t i = 0; i < result->count; i++)
        dprintf(STDOUT_FILENO, "revision %" PRIu64 ": %zu bytes\n", result->changes[i]->revision,
                result->changes[i]->contents_size);
    note_failure(program, call);
    if (program->watch == NULL || program->has_failed) return;
    expect_pending(program,
                   pawl_watch_next(program->watch,
                                   PAWL_OPTIONS(.on_done = on_changes, .context = program), NULL));
}

static void run_loop(struct program *program, struct pawl_session *session, const char *path)
{
    struct pawl_client *client = pawl_session_client(session);
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN}, {pawl_client_descriptor(client), POLLIN}};
    while (!program->has_failed && poll(sources, 2, -1) > 0) {
        if (sources[1].revents != 0) pawl_client_dispatch(client, 0);
        if (sources[0].revents == 0) continue;
        char line[4096];
        ssize_t size = read(STDIN_FILENO, line, sizeof line);
        if (size <= 0) return;
        expect_pending(program,
                       pawl_node_set(session, path, line, (size_t)size,
                                     PAWL_OPTIONS(.flags = PAWL_CREATE, .on_done = note_failure,
                                                  .context = program),
                                     NULL));
    }
}

int main(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : "/motd";
    struct program program = {0};
    struct pawl_session *session;
    if (pawl_connect(PAWL_CLIENT_OPTIONS(.manual_dispatch = 1), NULL, &session) != PAWL_OK) {
        fprintf(stderr, "%s\n", pawl_message());
        return 1;
    }
    /* The end of the opening has no changes, and asks for the first. */
    expect_pending(&program,
                   pawl_watch_open(session, path,
                                   PAWL_OPTIONS(.flags = PAWL_WITH_CONTENTS, .on_done = on_changes,
                                                .context = &program),
                                   &program.watch, NULL));
    run_loop(&program, session, path);
    /* Closing frees the watch, and runs the callbacks that are still owed. */
    program.watch = NULL;
    pawl_session_close(session, NULL, NULL);
    return program.has_failed;
}
