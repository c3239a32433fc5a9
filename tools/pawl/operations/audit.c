#include "client/json/reports.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/operations/operations.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#define FOLLOW_PAUSE_MS 100
/* Over an event with the longest path and grants. */
#define MAX_LINE_BYTES (32 * 1024)

/* Its place outlasts a session. */
struct auditor {
    const char *path;
    bool follows;
    bool takes_oldest; /* It was given no revision to start from. */
    uint64_t from;
    char *cursor;  /* NULL before the first page. */
    uint64_t last; /* The cell's revision at the first page. */
    int output_status;
};

/* Without --follow it stops at a whole revision, so that the next run can start just after the last
 * one that it printed. Returns whether to ask again. */
static bool print_page(struct auditor *auditor, const struct pawl_result *page)
{
    if (auditor->cursor == NULL) auditor->last = page->revision;
    for (size_t i = 0; i < page->count; i++)
        if (auditor->follows || page->events[i]->revision <= auditor->last)
            output_json(audit_event_json(page->events[i]));
    free(auditor->cursor);
    auditor->cursor = text_copy(text_of(page->next));
    auditor->output_status = output_flush();
    if (auditor->output_status != EXIT_DONE) return false;
    if (auditor->follows && !page->more) poll(NULL, 0, FOLLOW_PAUSE_MS);
    return auditor->follows || page->position <= auditor->last;
}

/* It asked for the beginning, so that it can say when that is gone. Returns whether to ask again.
 */
static bool settle_for_oldest(struct auditor *auditor, const struct pawl_result *refusal)
{
    if (refusal->status != PAWL_HISTORY_GONE || !auditor->takes_oldest || auditor->cursor != NULL)
        return false;
    report_note("the audit trail has nothing from before revision %" PRIu64, refusal->detail);
    auditor->from = 0;
    auditor->takes_oldest = false;
    return true;
}

/* Until it is done, the session ends or output fails. */
static enum pawl_status print_pages(struct auditor *auditor, struct pawl_session *session)
{
    enum pawl_status status = PAWL_OK;
    for (bool goes_on = true; goes_on;) {
        struct pawl_call *page;
        status = pawl_audit(session, auditor->path,
                            PAWL_OPTIONS(.revision = auditor->from, .after = auditor->cursor,
                                         .timeout_ms = auditor->follows ? PAWL_FOREVER : 0),
                            &page);
        goes_on = status == PAWL_OK ? print_page(auditor, pawl_call_result(page))
                                    : settle_for_oldest(auditor, pawl_call_result(page));
        pawl_call_free(page);
    }
    return status;
}

static int print_trail(struct invocation *call, struct auditor *auditor)
{
    for (;;) {
        struct pawl_session *session;
        int status = auditor->follows ? connect_patiently(call, NULL, &session)
                                      : connect_session(call, &session);
        if (status != EXIT_DONE) return status;
        enum pawl_status ended = print_pages(auditor, session);
        if (auditor->output_status != EXIT_DONE) return auditor->output_status;
        if (!auditor->follows || !status_is_outage(ended)) return report_status(ended);
    }
}

static int run_audit(struct invocation *call)
{
    struct auditor auditor = {call->operand_count > 0 ? call->operands[0] : "/",
                              option_given(call, "follow"), !option_given(call, "from"),
                              option_number(call, "from", 0)};
    /* To libpawl zero is the oldest kept; here it is the beginning. */
    if (auditor.from == 0) auditor.from = 1;
    if (auditor.follows) output_end_with_reader();
    /* One write for each line, so that a shipper that is killed leaves no part of one. */
    static char line[MAX_LINE_BYTES];
    setvbuf(stdout, line, _IOLBF, sizeof line);
    int status = print_trail(call, &auditor);
    free(auditor.cursor);
    return status;
}

const struct command audit_command = {
    .name = "audit",
    .summary = "Print who wrote, deleted, locked and changed access",
    .details =
        "Prints the events at and beneath PATH, which is / if you leave it out, oldest first. Each "
        "is a line of JSON with its revision, type, path and principal, and never has contents. "
        "You see the events of nodes that you could read then and can read now; an administrator "
        "or the role \"audit\" sees all.\n"
        "Without --from it starts with the oldest event that the cell has kept. From its start on "
        "it skips nothing, through fail-overs and restarts; if the cell no longer has an event, "
        "the exit status is 76 and the message names the oldest revision kept.",
    .example = "pawl audit /db/password\npawl audit --from 1042 --follow >>audit.log",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"PATH", ARGUMENT_PATH, .optional = true, .browses = true}),
    .options = OPTIONS(
        {"from", ARGUMENT_NUMBER, "REV", "start with that revision, which may be past or future"},
        {"follow", ARGUMENT_FLAG, NULL, "go on with new events, through an outage of any length",
         'f'}),
    .run = run_audit,
};
