#include "cell/core/blank/applicant.h"

#include "common/wire/methods.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

const char *applicant_next(struct applicant *applicant)
{
    if (applicant->master[0] != '\0') {
        memcpy(applicant->next, applicant->master, sizeof applicant->next);
        applicant->master[0] = '\0';
        return applicant->next;
    }
    applicant->lost = 0;
    for (size_t i = 0; i < applicant->member_count; i++) {
        const char *member = applicant->members[applicant->turn++ % applicant->member_count];
        if (strcmp(member, applicant->address) != 0) return member;
    }
    return NULL;
}

void applicant_ask(struct applicant *applicant, struct buffer *out)
{
    request_write(
        out, 1,
        &(struct request){METHOD_REJOIN, .rejoin = {text_of(applicant->address), applicant->lost,
                                                    applicant->incarnation}});
    applicant->lost = 0;
}

__attribute__((format(printf, 2, 3))) static enum applicant_verdict
try_again(struct applicant *applicant, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(applicant->reason, sizeof applicant->reason, format, arguments);
    va_end(arguments);
    return APPLICANT_TRY_AGAIN;
}

static void copy_address(char copy[PAXOS_MAX_ADDRESS_BYTES + 1], struct text address)
{
    (void)snprintf(copy, PAXOS_MAX_ADDRESS_BYTES + 1, "%.*s", TEXT_ARGUMENTS(address));
}

static enum applicant_verdict on_view(struct applicant *applicant, const struct cell_view *view)
{
    if (view->master == 0)
        return try_again(applicant, "it has no master, so its cell has lost its majority or has "
                                    "yet to form");
    for (size_t i = 0; i < view->members.count; i++) {
        const struct member_entry *member = &view->members.items[i];
        /* An operator's replacement puts two members at one address; the folder was the newer's. */
        if (text_equal(member->address, text_of(applicant->address)) &&
            member->id > applicant->lost)
            applicant->lost = member->id;
        if (member->id == view->master) copy_address(applicant->master, member->address);
    }
    applicant->reason[0] = '\0';
    return APPLICANT_TRY_AGAIN;
}

static enum applicant_verdict on_admission(struct applicant *applicant, const struct result *result)
{
    const struct cell_view *view = &result->view;
    if (view->members.count > PAXOS_MAX_MEMBERS)
        return try_again(applicant, "its answer lists too many members");
    for (size_t i = 0; i < view->members.count; i++) {
        copy_address(applicant->plan_addresses[i], view->members.items[i].address);
        applicant->plan_members[i] = (struct paxos_founder){view->members.items[i].id,
                                                            text_of(applicant->plan_addresses[i])};
    }
    applicant->plan = (struct format_plan){.cell = view->cell,
                                           .lineage = view->lineage,
                                           .replica = result->replica,
                                           .members = applicant->plan_members,
                                           .member_count = view->members.count,
                                           .join = true,
                                           .incarnation = applicant->incarnation};
    const char *problem = format_plan_problem(&applicant->plan);
    return problem == NULL ? APPLICANT_ADMITTED : try_again(applicant, "in its answer %s", problem);
}

static enum applicant_verdict on_message(struct applicant *applicant, struct decoder *decoder,
                                         const struct rpc_message *message)
{
    struct result result;
    struct failure failure;
    if (message->type != RPC_RESPONSE ||
        !response_read(decoder, message, METHOD_REJOIN, &result, &failure))
        return try_again(applicant, "its answer is malformed");
    if (failure.status != PAWL_OK)
        return try_again(applicant, "%.*s", TEXT_ARGUMENTS(failure.message));
    if (applicant->lineage != 0 && applicant->lineage != result.view.lineage)
        return try_again(applicant, "it belongs to cell %016" PRIx64 ", and 'cell' names another",
                         result.view.lineage);
    return result.replica == 0 ? on_view(applicant, &result.view)
                               : on_admission(applicant, &result);
}

enum applicant_verdict applicant_on_input(struct applicant *applicant, struct bytes input)
{
    struct decoder decoder;
    decoder_init(&decoder);
    struct frame_scanner scanner = {0};
    struct rpc_message message;
    enum frame_state state = rpc_read(&decoder, &scanner, input, APPLICANT_MAX_INPUT, &message);
    enum applicant_verdict verdict = APPLICANT_UNANSWERED;
    if (state == FRAME_COMPLETE)
        verdict = on_message(applicant, &decoder, &message);
    else if (state != FRAME_PARTIAL)
        verdict = try_again(applicant, "its answer is malformed");
    decoder_free(&decoder);
    return verdict;
}
