/* `pawl fetch`. */
#include "tools/pawl/exec/line.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/hooks.h"
#include "tools/pawl/recipes/recipes.h"
#include "tools/pawl/recipes/target.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* A check can fail for a passing reason, and publishing the same files would not repeat it. */
enum {
    FIRST_RECHECK_MS = 10000,
    LAST_RECHECK_MS = 600000
};

struct fetcher {
    struct invocation *call;
    struct pawl_agent *agent;
    struct target target;
    struct pawl_set *current; /* The version that was current when last fetched, or NULL. */
    bool is_refused;          /* By the last --check of that one. */
    bool has_started;         /* This process has put a version to use. */
};

/* One attempt to put a version in place. */
struct candidate {
    const struct fetcher *fetcher;
    uint64_t revision;
    char *refusal; /* Why --check refused it, or NULL. */
};

/* Fetching needs only the right to read, so a failure here never fails the command. */
static void tell_publishers(const struct fetcher *fetcher, uint64_t revision,
                            enum pawl_verdict verdict, const char *reason)
{
    const struct invocation *call = fetcher->call;
    if (option_given(call, "no-report")) return;
    char *place = target_absolute_path(&fetcher->target);
    enum pawl_status status = pawl_report_version(
        fetcher->agent, call->operands[0], revision, option_text(call, "as"), place, verdict,
        reason, PAWL_OPTIONS(.timeout_ms = option_given(call, "follow") ? PAWL_FOREVER : 0));
    if (status != PAWL_OK && status != PAWL_DENIED)
        report_note("cannot tell publishers about revision %" PRIu64 ": %s", revision,
                    pawl_message());
    free(place);
}

static int check(void *context, const char *folder)
{
    struct candidate *candidate = context;
    const struct fetcher *fetcher = candidate->fetcher;
    if (hooks_check(fetcher->call, candidate->revision, fetcher->current->revision, folder,
                    &candidate->refusal) == EXIT_DONE)
        return EXIT_DONE;
    return report(EXIT_NO, "revision %" PRIu64 " is refused, and %s is left as it was: %s",
                  candidate->revision, fetcher->target.link, candidate->refusal);
}

/* For the version that is in place. With --follow, a line that fails is no failure of the
 * command's. */
static int put_to_use(struct fetcher *fetcher, uint64_t revision)
{
    fetcher->has_started = true;
    if (revision != fetcher->current->revision)
        report_note("starting with revision %" PRIu64 " instead of %" PRIu64, revision,
                    fetcher->current->revision);
    recipe_print_revision(fetcher->call, revision);
    int status = output_flush();
    if (status != EXIT_DONE) return status;

    char *problem;
    status = hooks_reload(fetcher->call, revision, fetcher->current->revision, &problem);
    if (status != EXIT_DONE)
        report_note("revision %" PRIu64 " is in place, but %s", revision, problem);
    tell_publishers(fetcher, revision,
                    status == EXIT_DONE ? PAWL_VERDICT_TOOK : PAWL_VERDICT_FAILED, problem);
    free(problem);
    return option_given(fetcher->call, "follow") ? EXIT_DONE : status;
}

/* A refusal by --check gives EXIT_DONE. */
static int take_version(struct fetcher *fetcher, const struct pawl_set *version, bool *is_refused)
{
    struct candidate candidate = {fetcher, version->revision};
    int status = target_install(&fetcher->target, version, check, &candidate);
    *is_refused = candidate.refusal != NULL;
    if (status == EXIT_DONE) return put_to_use(fetcher, version->revision);
    tell_publishers(fetcher, version->revision, PAWL_VERDICT_REFUSED,
                    *is_refused ? candidate.refusal : "it could not be written");
    free(candidate.refusal);
    return *is_refused ? EXIT_DONE : status;
}

/* Takes the newest kept version that passes --check, if there is one. */
static int take_older_version(struct fetcher *fetcher)
{
    int status = EXIT_DONE;
    bool is_refused = true;
    for (uint64_t revision = fetcher->current->revision; is_refused && revision > 1;) {
        struct pawl_set *older;
        enum pawl_status found = pawl_fetch(fetcher->agent, fetcher->call->operands[0],
                                            PAWL_OPTIONS(.revision = revision - 1), &older);
        if (found != PAWL_OK && found != PAWL_HISTORY_GONE)
            report_note("cannot fetch an older version instead: %s", pawl_message());
        if (found != PAWL_OK) break;
        revision = older->revision;
        status = take_version(fetcher, older, &is_refused);
        pawl_set_free(older);
    }
    return status;
}

/* A refused version stays current, and must not leave a new host without files, nor a rebooted one
 * without the server that --exec starts. */
static int start_without_current(struct fetcher *fetcher)
{
    uint64_t in_place = target_revision(&fetcher->target);
    if (in_place == 0) return take_older_version(fetcher);
    bool is_usable =
        option_given(fetcher->call, "follow") && in_place != fetcher->current->revision;
    return is_usable ? put_to_use(fetcher, in_place) : EXIT_DONE;
}

static int take_current(struct fetcher *fetcher)
{
    int status = take_version(fetcher, fetcher->current, &fetcher->is_refused);
    if (fetcher->is_refused && !fetcher->has_started && !option_given(fetcher->call, "at"))
        status = start_without_current(fetcher);
    return fetcher->is_refused && !option_given(fetcher->call, "follow") ? EXIT_NO : status;
}

static int follow(struct fetcher *fetcher)
{
    int status = EXIT_DONE;
    for (uint64_t pause_ms = FIRST_RECHECK_MS; status == EXIT_DONE;) {
        struct pawl_set *next;
        enum pawl_status found =
            pawl_fetch_next(fetcher->agent, fetcher->call->operands[0],
                            fetcher->current != NULL ? fetcher->current->revision : 0,
                            PAWL_OPTIONS(.timeout_ms = fetcher->is_refused ? pause_ms : 0), &next);
        if (found == PAWL_OK) {
            pawl_set_free(fetcher->current);
            fetcher->current = next;
            pause_ms = FIRST_RECHECK_MS;
        } else if (fetcher->is_refused && (found == PAWL_TIMED_OUT || found == PAWL_NOT_SENT)) {
            pause_ms = MIN(2 * pause_ms, LAST_RECHECK_MS);
        } else {
            return report_status(found);
        }
        status = take_current(fetcher);
    }
    return status;
}

static int fetch_once(struct fetcher *fetcher)
{
    const struct invocation *call = fetcher->call;
    enum pawl_status found =
        pawl_fetch(fetcher->agent, call->operands[0],
                   PAWL_OPTIONS(.revision = option_number(call, "at", 0)), &fetcher->current);
    return found == PAWL_OK ? take_current(fetcher) : report_status(found);
}

static int fetch(struct invocation *call, struct pawl_agent *agent)
{
    struct fetcher fetcher = {call, agent};
    int status = target_open(call->operands[1], &fetcher.target);
    if (status == EXIT_DONE)
        status = option_given(call, "follow") ? follow(&fetcher) : fetch_once(&fetcher);
    target_free(&fetcher.target);
    pawl_set_free(fetcher.current);
    return status;
}

static int run_fetch(struct invocation *call)
{
    const char *name = option_text(call, "as");
    if (option_given(call, "follow") && option_given(call, "at"))
        return report_usage(call, "give --follow or --at, not both");
    if (option_given(call, "exec-timeout") && !option_given(call, "exec") &&
        !option_given(call, "check"))
        return report_usage(call, "--exec-timeout does nothing without --exec or --check");
    if (name != NULL && (name[0] == '\0' || strlen(name) > PAWL_MAX_LABEL))
        return report_usage(call, "--as takes a name of 1 to %d bytes", PAWL_MAX_LABEL);
    int status = line_check_not_blank(call, "check");
    return status == EXIT_DONE ? recipe_run(call, fetch) : status;
}

const struct command fetch_command = {
    .name = "fetch",
    .summary = "Put one whole published version in place",
    .details = "LOCAL_PATH becomes a symbolic link to a folder with the version's files, and is "
               "switched in one step. The folders are kept in .NAME.pawl beside it. A path that "
               "fetch did not make is refused. Each version's revision is printed, and both lines "
               "get it as PAWL_REVISION. If --check fails, the old version stays and the exit "
               "status is 1; a host that has no version yet takes the newest kept one that passes. "
               "With --follow, a failure of either line is only reported.\n"
               "If it may write DIR/hosts, it records there whether it took or refused each "
               "version, for \"pawl versions\" and \"pawl publish --wait\".",
    .example = "pawl fetch /config/web /etc/nginx/live --follow "
               "--check 'nginx -t -c \"$PWD/nginx.conf\"' --exec 'nginx -s reload'\n"
               "pawl fetch /config/web ./old --at 1042 --no-report && "
               "pawl publish /config/web ./old",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"DIR", ARGUMENT_PATH}, {"LOCAL_PATH", ARGUMENT_FILE}),
    .options = OPTIONS(
        {"follow", ARGUMENT_FLAG, NULL, "wait for the first version, and fetch each new one", 'f'},
        {"check", ARGUMENT_TEXT, "COMMAND",
         "a line of shell that must succeed in a version's folder before the switch"},
        {"exec", ARGUMENT_TEXT, "COMMAND", "a line of shell to run once a version is in place"},
        {"exec-timeout", ARGUMENT_DURATION, "DUR",
         "stop either line after this long (default: with --follow, once it has run for 30s and a "
         "newer version is waiting)",
         .minimum = 1},
        {"at", ARGUMENT_NUMBER, "REV", "the version that was current then, of the last five",
         .minimum = 1},
        {"as", ARGUMENT_TEXT, "NAME", "the name to report under (default: the host's)"},
        {"no-report", ARGUMENT_FLAG, NULL, "do not count as a host, as for a copy to look at"},
        LEASE_OPTION),
    .run = run_fetch,
};
