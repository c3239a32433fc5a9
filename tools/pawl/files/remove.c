#include "client/json/json.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/frame/sweep.h"

static struct pawl_call *delete_one(struct sweep *sweep, const char *path,
                                    const struct pawl_options *options)
{
    struct pawl_call *sent;
    pawl_node_delete(sweep->session, path, options, &sent);
    return sent;
}

static int remove_node(const struct invocation *call, struct sweep *removal, const char *path)
{
    struct pawl_options options = guard_options(call);
    struct pawl_call *answer;
    enum pawl_status status = pawl_node_delete(removal->session, path, &options, &answer);
    if (status == PAWL_OK) {
        removal->pipeline.applied++;
        removal->pipeline.revision = pawl_call_result(answer)->revision;
    }
    pawl_call_free(answer);
    /* An ephemeral directory goes with its last child. */
    if (status == PAWL_NOT_FOUND && removal->pipeline.applied > 0) return EXIT_DONE;
    return report_status(status);
}

/* The guard on the last deletion would come too late for all that is beneath the node. */
static int require_generation(const struct invocation *call, struct pawl_session *session,
                              const char *path)
{
    if (!option_given(call, "if-generation")) return EXIT_DONE;
    struct pawl_transaction *check = pawl_transaction_create();
    pawl_transaction_then(check, PAWL_DO_CHECK, path, NULL, 0, PAWL_IF_GENERATION, PAWL_PERMANENT);
    pawl_transaction_with(check,
                          PAWL_OPTIONS(.generation = option_number(call, "if-generation", 0)));
    enum pawl_status status = pawl_transact(session, check, NULL, NULL);
    pawl_transaction_free(check);
    return report_status(status);
}

static int remove_path(const struct invocation *call, struct pawl_session *session,
                       const char *path)
{
    struct sweep removal = {
        session, option_text(call, "sequencer"), delete_one,
        .pipeline = {.timeout_ms = call->timeout_ms, .tolerated = PAWL_NOT_FOUND}};
    bool recursive = option_given(call, "recursive");
    int status = EXIT_DONE;
    if (recursive || guards_require_absence(call)) status = require_revision(call, session, path);
    if (status == EXIT_DONE && recursive) status = require_generation(call, session, path);
    if (status == EXIT_DONE && recursive) status = sweep_descendants(&removal, path);
    if (status == EXIT_DONE) status = remove_node(call, &removal, path);
    uint64_t removed = removal.pipeline.applied;
    if (status != EXIT_DONE && removed > 0) {
        return report(exit_status_midway(status),
                      "%s is only partly removed; run this again to remove the rest", path);
    }
    if (status == EXIT_DONE && call->json) {
        json_t *object = json_object();
        json_put_text(object, "path", path);
        json_put_number(object, "revision", removal.pipeline.revision);
        json_put_number(object, "removed", removed);
        output_json(object);
    }
    return status;
}

static int run_rm(struct invocation *call)
{
    for (char **path = call->operands; *path != NULL; path++) {
        if (strcmp(*path, "/") == 0)
            return report_usage(call, "the root cannot be removed; name what is under it");
    }
    struct pawl_session *session;
    int status = connect_session(call, &session);
    for (char **path = call->operands; *path != NULL && status == EXIT_DONE; path++) {
        status = remove_path(call, session, *path);
        if (path != call->operands) status = exit_status_midway(status);
    }
    return status;
}

const struct command rm_command = {
    .name = "rm",
    .summary = "Remove files and directories",
    .details =
        "A node whose lock is held cannot be removed. -r takes a tree of any size apart node "
        "by node, so others can see it half gone; --sequencer guards every step, and "
        "--if-revision and --if-generation are checked before the first and with the last.",
    .example = "pawl rm -r /services/search",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_WRITES,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH, .repeats = true}),
    .options = OPTIONS({"recursive", ARGUMENT_FLAG, NULL, "and everything under it", 'r'},
                       OPTION_IF_GENERATION),
    .run = run_rm,
};
