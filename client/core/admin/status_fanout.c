/* Asking every replica for its status or its checksum, each on a link of its own, so that it needs
 * no master and one that hangs delays no other. */
#include "client/core/state.h"
#include "common/api/lineage.h"

#include <stdlib.h>

/* Once one replica has given its status, how much longer the others have. */
#define STRAGGLER_MS 1000
#define CHECKSUM_WAIT_MS 5000

struct client_probe {
    struct client_survey *survey;
    char *address;
    struct client_link *link; /* NULL once it is done. */
    enum pawl_status status;
    char *reason;
    struct buffer greeting; /* The two responses, as they came. */
    struct buffer answer;
    uint32_t replica; /* From the greeting. */
};

struct client_survey {
    struct client_call *call;
    struct request question;
    uint64_t revision;
    struct client_probe probes[CLIENT_MAX_PEERS];
    size_t count;
};

static struct client_probe *probe_at(struct client_survey *survey, struct text address)
{
    for (size_t i = 0; i < survey->count; i++)
        if (text_equal(text_of(survey->probes[i].address), address)) return &survey->probes[i];
    return NULL;
}

static void add_probe(struct client_survey *survey, struct text address)
{
    if (survey->count == CLIENT_MAX_PEERS || probe_at(survey, address) != NULL) return;
    struct client_probe *probe = &survey->probes[survey->count++];
    probe->survey = survey;
    probe->address = text_copy(address);
    probe->status = PAWL_NOT_SENT;
    probe->link = client_link_dial(survey->call->client, probe->address);
    probe->link->probe = probe;
}

void client_survey_begin(struct client_call *call, const struct result *verified)
{
    struct client *client = call->client;
    struct client_survey *survey = memory_zeroed(sizeof *survey);
    survey->call = call;
    survey->question.method = METHOD_STATUS;
    if (verified != NULL) {
        survey->question = (struct request){.method = METHOD_CHECKSUM,
                                            .checksum.slot = verified->position,
                                            .checksum.wait_ms = CHECKSUM_WAIT_MS};
        survey->revision = verified->revision;
    }
    call->survey = survey;
    TAILQ_INSERT_TAIL(&client->surveys, call, entry);
    for (size_t i = 0; i < client->search.peer_count; i++)
        add_probe(survey, text_of(client->search.peers[i]->address));
}

static struct replica_answer read_probe(const struct client_probe *probe)
{
    struct client *client = probe->survey->call->client;
    const char *reason = probe->reason != NULL ? probe->reason : "it did not answer in time";
    struct replica_answer answer = {.member.address = text_of(probe->address)};
    if (probe->status != PAWL_OK) answer.failure = client_failure(probe->status, reason);
    struct client_outcome greeting = {.method = METHOD_HELLO};
    struct client_outcome outcome = {.method = probe->survey->question.method};
    if (probe->greeting.size > 0)
        client_response_read(client, buffer_bytes(&probe->greeting), &greeting);
    if (probe->answer.size > 0)
        client_response_read(client, buffer_bytes(&probe->answer), &outcome);
    answer.result = outcome.result;
    if (answer.result.view.replica == 0) answer.result.view = greeting.result.view;
    return answer;
}

/* Replicas of a cell that a restore has replaced share numbers and addresses with the new one. */
static void disown_replaced(struct client_survey *survey, struct replica_answer *answers)
{
    uint64_t latest = survey->call->client->search.latest_cell;
    for (size_t i = 0; i < survey->count; i++) {
        const struct cell_view *view = &answers[i].result.view;
        if (lineage_rank(view->lineage, view->cell) > lineage_rank(view->lineage, latest))
            latest = view->cell;
    }
    for (size_t i = 0; i < survey->count; i++) {
        const struct cell_view *view = &answers[i].result.view;
        if (view->replica == 0 || !lineage_is_later(view->lineage, latest, view->cell)) continue;
        survey->probes[i].replica = 0;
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

static struct replica_answer answer_of(struct client_survey *survey,
                                       const struct replica_answer *answers,
                                       const struct member_entry *member)
{
    const struct client_probe *probe = probe_at(survey, member->address);
    struct replica_answer answer = {
        .failure = client_failure(PAWL_NOT_SENT, "another replica answers at its address")};
    if (probe != NULL && probe->replica == 0) answer = answers[probe - survey->probes];
    for (size_t i = 0; i < survey->count; i++)
        if (survey->probes[i].replica == member->id && answer.failure.status != PAWL_OK)
            answer = answers[i];
    answer.member = *member;
    return answer;
}

static void judge_checksums(const struct client_survey *survey, struct client_outcome *outcome)
{
    const struct replica_answer *answers = outcome->replicas.items;
    outcome->result.position = survey->question.checksum.slot;
    outcome->result.revision = survey->revision;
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

static void summarize(struct client_survey *survey, struct client_outcome *outcome,
                      struct refusal *refusal)
{
    struct decoder *decoder = &survey->call->client->decoder;
    struct replica_answer *answers = decoder_allocate(decoder, survey->count * sizeof *answers);
    for (size_t i = 0; i < survey->count; i++) answers[i] = read_probe(&survey->probes[i]);
    disown_replaced(survey, answers);
    for (size_t i = 0; i < survey->count; i++) {
        if (is_better_informed(&answers[i].result, &outcome->result))
            outcome->result = answers[i].result;
    }
    struct cell_view *view = &outcome->result.view;
    outcome->replicas.items = answers;
    outcome->replicas.count = survey->count;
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
        members[i] = answer_of(survey, answers, &view->members.items[i]);
    outcome->replicas.items = members;
    outcome->replicas.count = view->members.count;
    outcome->result.revision = outcome->result.report.revision;
    if (survey->question.method == METHOD_CHECKSUM) judge_checksums(survey, outcome);
}

void client_survey_finish(struct client_call *call)
{
    struct client *client = call->client;
    struct client_survey *survey = call->survey;
    struct client_outcome outcome = {.method = call->method};
    struct refusal refusal;
    summarize(survey, &outcome, &refusal);
    TAILQ_REMOVE(&client->surveys, call, entry);
    client_call_finish(call, &outcome);
    for (size_t i = 0; i < survey->count; i++) {
        struct client_probe *probe = &survey->probes[i];
        if (probe->link != NULL) client_link_close(client, probe->link);
        buffer_free(&probe->greeting);
        buffer_free(&probe->answer);
        free(probe->address);
        free(probe->reason);
    }
    free(survey);
}

static void on_done(struct client_probe *probe)
{
    struct client_survey *survey = probe->survey;
    probe->link = NULL;
    for (size_t i = 0; i < survey->count; i++)
        if (survey->probes[i].link != NULL) return;
    client_survey_finish(survey->call);
}

void client_survey_on_failure(struct client_probe *probe, enum pawl_status status,
                              struct text reason)
{
    probe->status = status;
    probe->reason = text_copy(reason);
    on_done(probe);
}

static void on_greeted(struct client_probe *probe, const struct cell_view *view, struct bytes frame)
{
    struct client_survey *survey = probe->survey;
    struct client_call *call = survey->call;
    struct client *client = call->client;
    probe->replica = view->replica;
    buffer_append(&probe->greeting, frame.data, frame.size);
    /* One that was down when it was removed still answers, but will never reach the slot. */
    if (survey->question.method == METHOD_CHECKSUM &&
        client_peers_know_removed(client, view->replica)) {
        client_link_fail(client, probe->link, PAWL_NOT_SENT, TEXT("it has been removed"));
        return;
    }
    for (size_t i = 0; i < view->members.count; i++)
        add_probe(survey, view->members.items[i].address);
    client_link_ask(client, probe->link, &survey->question, NULL);
    uint64_t due_ms = client->now_ms + STRAGGLER_MS;
    if (survey->question.method == METHOD_STATUS &&
        (call->timer.serial == 0 || due_ms < call->timer.due_ms))
        client_timer_set(client, &call->timer, due_ms);
}

void client_survey_on_answer(struct client_probe *probe, const struct client_outcome *outcome,
                             struct bytes frame)
{
    struct client *client = probe->survey->call->client;
    enum pawl_status status = outcome->failure.status;
    if (outcome->method == METHOD_CHECKSUM && status == PAWL_TIMED_OUT) {
        client_link_ask(client, probe->link, &probe->survey->question, NULL);
    } else if (status != PAWL_OK) {
        client_link_fail(client, probe->link, status, outcome->failure.message);
    } else if (outcome->method == METHOD_HELLO) {
        on_greeted(probe, &outcome->result.view, frame);
    } else {
        probe->status = PAWL_OK;
        buffer_append(&probe->answer, frame.data, frame.size);
        client_link_close(client, probe->link);
        on_done(probe);
    }
}
