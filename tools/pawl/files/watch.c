#include "client/json/json.h"
#include "tools/pawl/exec/reaction.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/listing.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct watcher {
    const struct invocation *call;
    const char *path;
    uint32_t flags;
    uint64_t position; /* The first revision not printed; zero until the cell has named one. */
    int output_status;

    /* For --initial, which a new session takes up where the last left off. */
    bool owes_state;
    uint64_t state_printed;
    bool prints_bare_contents; /* For --exec on one node. */
};

static void print_change(const struct watcher *watcher, const struct pawl_change *change)
{
    struct bytes contents = bytes_of(change->contents, change->contents_size);
    if (watcher->call->json) {
        struct change_entry entry = {change->revision,      change->type,
                                     text_of(change->path), contents,
                                     .kind = change->kind,  .writer = text_of(change->writer)};
        json_t *object = change_json(&entry, true);
        if (watcher->owes_state) json_put_flag(object, "initial", true);
        output_json(object);
        return;
    }
    char *value = escaped(contents);
    output_line("%" PRIu64 " %s %s%s%s", change->revision, change_name(change->type), change->path,
                contents.size > 0 ? " " : "", value);
    free(value);
}

/* `place` counts the nodes of the state, so that none is printed twice. */
static void print_state(struct watcher *watcher, const struct pawl_node *node, uint64_t place)
{
    if (place < watcher->state_printed) return;
    watcher->state_printed++;
    /* A watch on a tree never reports a node whose ACL list denies reading. */
    if (place > 0 && node->stat.instance == 0 && (watcher->flags & PAWL_RECURSIVE) != 0) return;
    print_change(watcher, &(struct pawl_change){watcher->position - 1, PAWL_CREATED,
                                                node->stat.kind, node->path, node->contents,
                                                node->contents_size, .writer = node->stat.writer});
}

static enum pawl_status print_descendants(struct watcher *watcher, struct pawl_session *session)
{
    struct listing listing = {session, watcher->path, watcher->flags & ~(uint32_t)PAWL_CHILDREN,
                              watcher->position - 1};
    const struct pawl_node *node;
    for (uint64_t place = 1; (node = listing_next(&listing)) != NULL; place++)
        print_state(watcher, node, place);
    return listing_end(&listing);
}

static enum pawl_status print_initial_state(struct watcher *watcher, struct pawl_session *session)
{
    struct pawl_call *answer;
    enum pawl_status status = pawl_node_get(
        session, watcher->path, PAWL_OPTIONS(.revision = watcher->position - 1), &answer);
    const struct pawl_result *result = pawl_call_result(answer);
    if (status == PAWL_OK && watcher->prints_bare_contents) {
        output_contents(bytes_of(result->contents, result->contents_size));
    } else if (status == PAWL_OK) {
        print_state(watcher,
                    &(struct pawl_node){watcher->path, "", result->contents, result->contents_size,
                                        *result->stat},
                    0);
    }
    bool descends =
        result->stat->child_count > 0 && (watcher->flags & (PAWL_CHILDREN | PAWL_RECURSIVE)) != 0;
    pawl_call_free(answer);
    if (status == PAWL_OK && descends) status = print_descendants(watcher, session);
    if (status != PAWL_OK && status != PAWL_NOT_FOUND) return status;
    watcher->owes_state = false;
    watcher->output_status = reaction_deliver(watcher->position - 1);
    return PAWL_OK;
}

static enum pawl_status print_next_changes(struct watcher *watcher, struct pawl_watch *watch)
{
    struct pawl_call *answer;
    enum pawl_status status =
        pawl_watch_next(watch, PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER), &answer);
    const struct pawl_result *result = pawl_call_result(answer);
    for (size_t i = 0; i < result->count; i++) print_change(watcher, result->changes[i]);
    pawl_call_free(answer);
    watcher->output_status = output_flush();
    return status;
}

/* Until the session or the watch ends, or output fails. */
static enum pawl_status follow(struct watcher *watcher, struct pawl_session *session)
{
    struct pawl_watch *watch;
    enum pawl_status status = pawl_watch_open(
        session, watcher->path,
        PAWL_OPTIONS(.flags = watcher->flags, .revision = watcher->position), &watch, NULL);
    if (status != PAWL_OK) return status;
    if (watcher->position == 0) watcher->position = pawl_watch_position(watch);
    if (watcher->owes_state) status = print_initial_state(watcher, session);
    while (status == PAWL_OK && watcher->output_status == EXIT_DONE) {
        status = print_next_changes(watcher, watch);
        watcher->position = pawl_watch_position(watch);
    }
    pawl_watch_close(watch);
    return status;
}

/* Leaves the watcher owing a state, unless the session ends first. */
static enum pawl_status await_change(struct watcher *watcher, struct pawl_session *session)
{
    struct pawl_watch *watch;
    enum pawl_status status =
        pawl_watch_open(session, watcher->path,
                        PAWL_OPTIONS(.flags = watcher->flags & ~(uint32_t)PAWL_WITH_CONTENTS,
                                     .revision = watcher->position),
                        &watch, NULL);
    if (status == PAWL_OK)
        status = pawl_watch_next(watch, PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER), NULL);
    pawl_watch_close(watch);
    watcher->owes_state = status == PAWL_OK || status == PAWL_HISTORY_GONE;
    return watcher->owes_state ? PAWL_OK : status;
}

static enum pawl_status deliver_present_state(struct watcher *watcher, struct pawl_session *session)
{
    reaction_await_turn();
    /* Opening a watch gives the present revision even if the node is absent. */
    struct pawl_watch *watch;
    enum pawl_status status = pawl_watch_open(session, watcher->path, NULL, &watch, NULL);
    if (status != PAWL_OK) return status;
    watcher->position = pawl_watch_position(watch);
    pawl_watch_close(watch);
    watcher->state_printed = 0;
    return print_initial_state(watcher, session);
}

/* For --exec, which needs only the latest state, so that falling behind the history loses nothing.
 */
static enum pawl_status follow_state(struct watcher *watcher, struct pawl_session *session)
{
    enum pawl_status status;
    do
        status = watcher->owes_state ? deliver_present_state(watcher, session)
                                     : await_change(watcher, session);
    while (status == PAWL_OK || status == PAWL_HISTORY_GONE);
    return status;
}

static int follow_for_ever(struct invocation *call)
{
    bool reacts = option_given(call, "exec");
    uint32_t reach = option_given(call, "children") ? PAWL_CHILDREN : 0;
    if (option_given(call, "recursive")) reach = PAWL_RECURSIVE;
    struct watcher watcher = {
        .call = call,
        .path = call->operands[0],
        .flags = PAWL_WITH_CONTENTS | reach,
        .position = option_number(call, "from", 0),
        .owes_state = reacts || option_given(call, "initial"),
        .prints_bare_contents = reacts && reach == 0 && !call->json,
    };
    /* To libpawl zero is the present; here it is the beginning. */
    if (option_given(call, "from") && watcher.position == 0) watcher.position = 1;
    for (;;) {
        struct pawl_session *session;
        int status = connect_patiently(call, NULL, &session);
        if (status != EXIT_DONE) return status;
        enum pawl_status ended =
            reacts ? follow_state(&watcher, session) : follow(&watcher, session);
        if (watcher.output_status != EXIT_DONE) return watcher.output_status;
        if (!status_is_outage(ended)) return report_status(ended);
    }
}

static int run_watch(struct invocation *call)
{
    if (option_given(call, "from") && (option_given(call, "initial") || option_given(call, "exec")))
        return report_usage(call, "--%s starts from the present, so it cannot go with --from",
                            option_given(call, "exec") ? "exec" : "initial");
    int status = reaction_check_options(call);
    return status == EXIT_DONE ? reaction_run(call, follow_for_ever) : status;
}

const struct command watch_command = {
    .name = "watch",
    .summary = "Print each change to a node, as it happens",
    .details =
        "The node need not exist. A line has the revision, what happened (created, changed or "
        "deleted), the path and the new contents. No change is missed or repeated, through "
        "an outage of any length; if the cell no longer has one, the exit status is 76 and "
        "the message names the oldest revision kept.\n"
        "With --exec nothing is printed, and the line gets the latest state: the node's contents; "
        "or "
        "with --children, --recursive or --json, what --initial would print.",
    .example = "pawl watch --recursive --initial --json /app\n"
               "pawl watch /app/motd --exec 'cat > /etc/motd'",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH, .browses = true}),
    .options = OPTIONS(
        {"recursive", ARGUMENT_FLAG, NULL, "and everything under it", 'r'},
        {"children", ARGUMENT_FLAG, NULL, "and its children"},
        {"from", ARGUMENT_NUMBER, "REV", "start with that revision, which may be past or future"},
        {"initial", ARGUMENT_FLAG, NULL, "first print what is there now, as created"},
        REACTION_OPTIONS),
    .run = run_watch,
};
