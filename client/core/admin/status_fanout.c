#include "client/core/admin/status_fanout.h"

#include "common/api/lineage.h"

#include <stdlib.h>

/* Once one replica has given its status, how much longer the others have. */
#define STRAGGLER_MS 1000
#define CHECKSUM_WAIT_MS 5000

/* The question to one address. */
struct fanout_probe {
    struct status_fanout *fanout;
    char *address;
    struct client_link *link; /* NULL once it is done. */
    enum pawl_status status;
    char *reason;
    struct buffer greeting; /* The two responses, as they came. */
    struct buffer answer;
    uint32_t replica; /* From the greeting. */
};

struct status_fanout {
    TAILQ_ENTRY(status_fanout) entry;
    struct status_fanouts *fanouts;
    struct client_call *call;
    struct request question;
    uint64_t revision; /* Of the slot whose checksums are asked for. */
    struct fanout_probe probes[CLIENT_MAX_ADDRESSES];
    size_t count;
};

static void on_answer(struct client_link *link, const struct link_answer *answer);
static void on_failure(struct client_link *link, enum pawl_status status, struct text reason);
static const struct link_listener probe_listener = {on_answer, NULL, on_failure};

static struct fanout_probe *probe_at(struct status_fanout *fanout, struct text address)
{
    for (size_t i = 0; i < fanout->count; i++)
        if (text_equal(text_of(fanout->probes[i].address), address)) return &fanout->probes[i];
    return NULL;
}

static void add_probe(struct status_fanout *fanout, struct text address)
{
    if (fanout->count == CLIENT_MAX_ADDRESSES || probe_at(fanout, address) != NULL) return;
    struct fanout_probe *probe = &fanout->probes[fanout->count++];
    probe->fanout = fanout;
    probe->address = text_copy(address);
    probe->status = PAWL_NOT_SENT;
    probe->link =
        client_link_dial(fanout->fanouts->transport, probe->address, &probe_listener, probe);
}

static struct replica_answer read_probe(const struct fanout_probe *probe)
{
    struct client_runtime *runtime = probe->fanout->call->runtime;
    const char *reason = probe->reason != NULL ? probe->reason : "it did not answer in time";
    struct replica_answer answer = {.member.address = text_of(probe->address)};
    if (probe->status != PAWL_OK) answer.failure = client_failure(probe->status, reason);
    struct client_outcome greeting = {.method = METHOD_HELLO};
    struct client_outcome outcome = {.method = probe->fanout->question.method};
    if (probe->greeting.size > 0)
        client_response_read(runtime, buffer_bytes(&probe->greeting), &greeting);
    if (probe->answer.size > 0)
        client_response_read(runtime, buffer_bytes(&probe->answer), &outcome);
    answer.result = outcome.result;
    if (answer.result.view.replica == 0) answer.result.view = greeting.result.view;
    return answer;
}

/* A replica from before a restore has the number and address of one in the new cell. Drop its
 * answer, or it would be reported as that replica's. */
static void disown_replaced(struct status_fanout *fanout, struct replica_answer *answers)
{
    uint64_t latest = fanout->fanouts->locator->cell.latest_id;
    for (size_t i = 0; i < fanout->count; i++) {
        const struct cell_view *view = &answers[i].result.view;
        if (lineage_rank(view->lineage, view->cell) > lineage_rank(view->lineage, latest))
            latest = view->cell;
    }
    for (size_t i = 0; i < fanout->count; i++) {
        const struct cell_view *view = &answers[i].result.view;
        if (view->replica == 0 || !lineage_is_later(view->lineage, latest, view->cell)) continue;
        fanout->probes[i].replica = 0;
        answers[i] = (struct replica_answer){
            .member = answers[i].member,
            .failure = client_failure(PAWL_NOT_SENT, "a replica of the cell as it was before a "
                                                     "restore answers at its address")};
    }
}

static bool leads(const struct cell_view *view)
{
    return view->replica != 0 && view->master == view->replica;
}

static bool is_better_informed(const struct result *left, const struct result *right)
{
    if (left->view.replica == 0 || right->view.replica == 0) return left->view.replica != 0;
    if (left->view.epoch != right->view.epoch) return left->view.epoch > right->view.epoch;
    if (leads(&left->view) != leads(&right->view)) return leads(&left->view);
    return left->report.slot > right->report.slot;
}

static struct replica_answer answer_of(struct status_fanout *fanout,
                                       const struct replica_answer *answers,
                                       const struct member_entry *member)
{
    const struct fanout_probe *probe = probe_at(fanout, member->address);
    struct replica_answer answer = {
        .failure = client_failure(PAWL_NOT_SENT, "another replica answers at its address")};
    if (probe != NULL && probe->replica == 0) answer = answers[probe - fanout->probes];
    for (size_t i = 0; i < fanout->count; i++)
        if (fanout->probes[i].replica == member->id && answer.failure.status != PAWL_OK)
            answer = answers[i];
    answer.member = *member;
    return answer;
}

static void judge_checksums(const struct status_fanout *fanout, struct client_outcome *outcome)
{
    const struct replica_answer *answers = outcome->replicas.items;
    outcome->result.position = fanout->question.checksum.slot;
    outcome->result.revision = fanout->revision;
    outcome->result.succeeded = true;
    for (size_t i = 0; i < outcome->replicas.count; i++)
        if (answers[i].failure.status != PAWL_OK ||
            answers[i].result.checksum != answers[0].result.checksum)
            outcome->result.succeeded = false;
}

static void explain(const struct client_outcome *outcome, struct refusal *refusal)
{
    refuse(refusal, PAWL_NOT_SENT, "no replica of the cell is known");
    for (size_t i = 0; i < outcome->replicas.count; i++) {
        const struct replica_answer *answer = &outcome->replicas.items[i];
        bool refused = answer->failure.status != PAWL_NOT_SENT;
        if (i > 0 && !refused) continue;
        refuse(refusal, answer->failure.status, "%s%.*s: %.*s%s",
               refused ? "" : "no replica of the cell can be reached (",
               TEXT_ARGUMENTS(answer->member.address), TEXT_ARGUMENTS(answer->failure.message),
               refused ? "" : ")");
    }
}

static void summarize(struct status_fanout *fanout, struct client_outcome *outcome,
                      struct refusal *refusal)
{
    struct decoder *decoder = &fanout->call->runtime->decoder;
    struct replica_answer *answers = decoder_allocate(decoder, fanout->count * sizeof *answers);
    for (size_t i = 0; i < fanout->count; i++) answers[i] = read_probe(&fanout->probes[i]);
    disown_replaced(fanout, answers);
    for (size_t i = 0; i < fanout->count; i++) {
        if (is_better_informed(&answers[i].result, &outcome->result))
            outcome->result = answers[i].result;
    }
    struct cell_view *view = &outcome->result.view;
    outcome->replicas.items = answers;
    outcome->replicas.count = fanout->count;
    if (view->replica == 0) {
        explain(outcome, refusal);
        outcome->failure = refusal->failure;
        return;
    }
    /* A follower goes on naming a master for a moment after it has died. */
    if (!leads(view)) view->master = 0;
    struct replica_answer *members =
        decoder_allocate(decoder, view->members.count * sizeof *members);
    for (size_t i = 0; i < view->members.count; i++)
        members[i] = answer_of(fanout, answers, &view->members.items[i]);
    outcome->replicas.items = members;
    outcome->replicas.count = view->members.count;
    outcome->result.revision = outcome->result.report.revision;
    if (fanout->question.method == METHOD_CHECKSUM) judge_checksums(fanout, outcome);
}

static void finish(struct status_fanout *fanout)
{
    struct client_call *call = fanout->call;
    struct client_outcome outcome = {.method = call->method};
    struct refusal refusal;
    summarize(fanout, &outcome, &refusal);
    TAILQ_REMOVE(&fanout->fanouts->running, fanout, entry);
    client_call_finish(call, &outcome);
    for (size_t i = 0; i < fanout->count; i++) {
        struct fanout_probe *probe = &fanout->probes[i];
        if (probe->link != NULL) client_link_close(probe->link);
        buffer_free(&probe->greeting);
        buffer_free(&probe->answer);
        free(probe->address);
        free(probe->reason);
    }
    free(fanout);
}

static void on_done(struct fanout_probe *probe)
{
    struct status_fanout *fanout = probe->fanout;
    probe->link = NULL;
    for (size_t i = 0; i < fanout->count; i++)
        if (fanout->probes[i].link != NULL) return;
    finish(fanout);
}

static void on_failure(struct client_link *link, enum pawl_status status, struct text reason)
{
    struct fanout_probe *probe = link->owner;
    probe->status = status;
    probe->reason = text_copy(reason);
    on_done(probe);
}

static void on_greeted(struct fanout_probe *probe, const struct cell_view *view, struct bytes frame)
{
    struct status_fanout *fanout = probe->fanout;
    struct client_call *call = fanout->call;
    probe->replica = view->replica;
    buffer_append(&probe->greeting, frame.data, frame.size);
    /* A replica that was down when it was removed still answers, but will never reach the slot. */
    if (fanout->question.method == METHOD_CHECKSUM &&
        known_cell_has_removed(&fanout->fanouts->locator->cell, view->replica)) {
        client_link_fail(probe->link, PAWL_NOT_SENT, TEXT("it has been removed"));
        return;
    }
    for (size_t i = 0; i < view->members.count; i++)
        add_probe(fanout, view->members.items[i].address);
    client_link_ask(probe->link, &fanout->question, NULL, NULL);
    uint64_t due_ms = call->runtime->now_ms + STRAGGLER_MS;
    if (fanout->question.method == METHOD_STATUS && due_ms < client_timer_due_ms(&call->timer))
        client_timer_set(call->runtime, &call->timer, due_ms);
}

static void on_answer(struct client_link *link, const struct link_answer *answer)
{
    struct fanout_probe *probe = link->owner;
    const struct client_outcome *outcome = &answer->outcome;
    struct bytes frame = answer->frame;
    enum pawl_status status = outcome->failure.status;
    if (outcome->method == METHOD_CHECKSUM && status == PAWL_TIMED_OUT) {
        client_link_ask(probe->link, &probe->fanout->question, NULL, NULL);
    } else if (status != PAWL_OK) {
        client_link_fail(probe->link, status, outcome->failure.message);
    } else if (outcome->method == METHOD_HELLO) {
        on_greeted(probe, &outcome->result.view, frame);
    } else {
        probe->status = PAWL_OK;
        buffer_append(&probe->answer, frame.data, frame.size);
        client_link_close(probe->link);
        on_done(probe);
    }
}

static void on_deadline(struct client_call *call)
{
    finish(call->owner);
}

void status_fanout_begin(struct status_fanouts *fanouts, struct client_call *call,
                         const struct result *verified)
{
    struct status_fanout *fanout = memory_zeroed(sizeof *fanout);
    fanout->fanouts = fanouts;
    fanout->call = call;
    fanout->question.method = METHOD_STATUS;
    if (verified != NULL) {
        fanout->question = (struct request){.method = METHOD_CHECKSUM,
                                            .checksum.slot = verified->position,
                                            .checksum.wait_ms = CHECKSUM_WAIT_MS};
        fanout->revision = verified->revision;
    }
    call->owner = fanout;
    call->on_deadline = on_deadline;
    TAILQ_INSERT_TAIL(&fanouts->running, fanout, entry);
    const struct address_book *book = &fanouts->locator->book;
    for (size_t i = 0; i < book->count; i++) add_probe(fanout, text_of(book->items[i]->text));
}

void status_fanouts_finish(struct status_fanouts *fanouts)
{
    while (!TAILQ_EMPTY(&fanouts->running)) finish(TAILQ_FIRST(&fanouts->running));
}
