/* cert rotate. The files in the CA's folder say how far a rotation has come:
 *
 *                  ca.crt     ca.key   also
 *   before         old        old
 *   after start    old, new   old      next.crt, next.key
 *   after switch   old, new   new      next.crt
 *   after finish   new        new      former.crt
 *
 * Each step ends by making or removing one name, so an interrupted step has either happened or can
 * be run again. A start that was killed may leave next.key, which the next one asks to be removed.
 */
#include "client/json/json.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/interruption.h"
#include "tools/pawl/setup/layout.h"
#include "tools/pawl/setup/ledger.h"
#include "tools/pawl/setup/records.h"
#include "tools/pawl/setup/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <pawl.h>
#include <stdlib.h>
#include <unistd.h>

enum step {
    STEP_START,
    STEP_SWITCH,
    STEP_FINISH,
    STEP_COUNT
};

static const struct {
    const char *name;
    const char *outcome;
} steps[STEP_COUNT] = {
    {"start", "There is a new CA. The old one still signs, and both are to be trusted."},
    {"switch", "The new CA signs from now on. Both are still to be trusted."},
    {"finish", "Only the new CA is to be trusted."},
};

struct rotation {
    const struct invocation *call;
    struct authority authority;
    char *next_certificate;
    char *next_key;
};

static enum step step_due(const char *folder)
{
    if (!folder_has(folder, FILE_NEXT_CERTIFICATE)) return STEP_START;
    return folder_has(folder, FILE_NEXT_KEY) ? STEP_SWITCH : STEP_FINISH;
}

/* Copies instead of renaming, since `name` may be a link to the place where the CA is kept. */
static int move_file(const char *source, const char *folder, const char *name)
{
    int status = folder_copy(folder, name, source, 0600);
    if (status != EXIT_DONE) return status;
    int error = unlink(source) == 0 ? file_sync_parent(source) : errno;
    return error == 0 ? EXIT_DONE
                      : report(EXIT_NO, "cannot remove %s: %s", source, strerror(error));
}

/* Adds the certificates of `source` to the file `name`, which may be absent. */
static int append_file(const char *source, const char *folder, const char *name)
{
    char *path = memory_format("%s/%s", folder, name);
    struct buffer both = {0};
    int error = folder_has(folder, name) ? file_read(path, MAX_CA_BYTES, &both) : 0;
    if (error == 0 && both.size > 0 && both.data[both.size - 1] != '\n') buffer_format(&both, "\n");
    if (error == 0) error = file_read(source, MAX_CA_BYTES, &both);
    int status = error == 0
                     ? folder_write(folder, name, buffer_bytes(&both), 0644)
                     : report(EXIT_NO, "cannot read the CAs in %s: %s", folder, strerror(error));
    buffer_free(&both);
    free(path);
    return status;
}

static int start(const struct rotation *rotation)
{
    const char *folder = rotation->authority.folder;
    if (lstat(rotation->next_key, &(struct stat){0}) == 0)
        return report(EXIT_NO,
                      "%s is in the way, so nothing was changed. Remove it if an interrupted "
                      "\"start\" left it, or else move it away",
                      rotation->next_key);
    char *draft = memory_format("%s/.pawl-XXXXXX", folder);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    int status = descriptor >= 0
                     ? EXIT_DONE
                     : report(EXIT_NO, "cannot write in %s: %s", folder, strerror(errno));
    interruption_defer();
    struct certificate_files next = {draft, rotation->next_key};
    if (status == EXIT_DONE)
        status = report_problem(EXIT_NO,
                                certificate_make_authority(&next, days_from_now_s(AUTHORITY_DAYS)));
    if (status == EXIT_DONE) status = append_file(draft, folder, FILE_TRUSTED);
    if (status == EXIT_DONE) status = folder_copy(folder, FILE_NEXT_CERTIFICATE, draft, 0644);
    if (status != EXIT_DONE && !folder_has(folder, FILE_NEXT_CERTIFICATE))
        unlink(rotation->next_key);
    if (descriptor >= 0) {
        unlink(draft);
        close(descriptor);
    }
    free(draft);
    interruption_resume();
    return status;
}

/* A cell that knows its replicas by their hosts denies a stranger, but only after a handshake. */
static int require_every_answer(const struct invocation *call, const char *folder, bool may_deny)
{
    char *config = memory_format("%s/" FILE_CLIENT_CONFIG, folder);
    struct pawl_client *client = NULL;
    struct pawl_call *answer = NULL;
    int status = report_status(pawl_client_open(
        PAWL_CLIENT_OPTIONS(.config = config, .timeout_ms = call->timeout_ms), &client));
    const struct pawl_cell *cell = NULL;
    if (status == EXIT_DONE) {
        bool has_failed = pawl_cell_status(client, NULL, &answer) != PAWL_OK;
        cell = pawl_call_result(answer)->cell;
        if (has_failed && !(may_deny && cell != NULL && cell->count > 0)) status = EXIT_NO;
    }
    for (size_t i = 0; cell != NULL && i < cell->count; i++) {
        const struct pawl_replica *replica = cell->replicas[i];
        if (replica->status != PAWL_OK && !(may_deny && replica->status == PAWL_DENIED))
            status = report(EXIT_NO, "%s is not ready: %s", replica->address, replica->message);
    }
    pawl_call_free(answer);
    pawl_client_close(client);
    free(config);
    return status;
}

/* Dials every replica with the files that a client would have after the step. */
static int rehearse(const struct rotation *rotation, enum step step)
{
    if (option_given(rotation->call, "force")) return EXIT_DONE;
    struct authority after = rotation->authority;
    if (step == STEP_SWITCH)
        after.key = rotation->next_key;
    else
        after.certificate = rotation->next_certificate;
    after.expires_s = days_from_now_s(1);
    char *folder = memory_format("%s/rehearsal-XXXXXX", after.folder);
    int status = mkdtemp(folder) != NULL
                     ? layout_client(folder, &after, "rotation-rehearsal", NULL)
                     : report(EXIT_USAGE, "cannot write in %s: %s", after.folder, strerror(errno));
    if (status == EXIT_DONE)
        status = require_every_answer(rotation->call, folder, after.roster.is_by_host);
    folder_remove(folder);
    free(folder);
    if (status != EXIT_NO) return status;
    return report(EXIT_NO,
                  "nothing was changed; run \"pawl cert renew\" on every replica's folder and send "
                  "it SIGHUP first. If the cell cannot be reached from here, add --force");
}

static int take_step(const struct rotation *rotation, enum step step)
{
    if (step == STEP_START) return start(rotation);
    int status = rehearse(rotation, step);
    if (status != EXIT_DONE) return status;
    const struct authority *authority = &rotation->authority;
    if (step == STEP_SWITCH) return move_file(rotation->next_key, authority->folder, "ca.key");
    status = append_file(authority->certificate, authority->folder, FILE_FORMER);
    if (status != EXIT_DONE) return status;
    return move_file(rotation->next_certificate, authority->folder, FILE_TRUSTED);
}

/* A switch needs each holder to trust the new CA, and a finish needs the new CA to have signed. */
static bool is_ready_for(const struct ledger *ledger, const struct ledger_entry *entry,
                         enum step step)
{
    if (step == STEP_SWITCH) return entry->next_id == ledger->next_id;
    if (step != STEP_FINISH) return true;
    return ledger->next_id != 0 ? entry->ids.issuer == ledger->next_id
                                : ledger_is_trusted(ledger, entry);
}

/* The names of those whom the step shuts out. The ledger has retired replicas too, so replicas are
 * left to the rehearsal if there is one. */
static json_t *find_unready(const struct invocation *call, const struct ledger *ledger,
                            enum step step)
{
    json_t *names = json_array();
    const char *last = "";
    for (size_t i = 0; i < ledger->count; i++) {
        const struct ledger_entry *entry = &ledger->items[i];
        if (ledger_is_revoked(entry) || ledger_has_expired(entry) ||
            (entry->holder.is_replica && !option_given(call, "force")) ||
            is_ready_for(ledger, entry, step) || strcmp(entry->holder.name, last) == 0)
            continue;
        last = entry->holder.name;
        json_array_append_new(names, json_string(last));
    }
    return names;
}

static void print_names(const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        output_line("  %s", json_string_value(json_array_get(names, i)));
}

static void print_outcome(const struct invocation *call, const struct ledger *ledger,
                          enum step step)
{
    const char *next = step != STEP_FINISH ? steps[step + 1].name : NULL;
    json_t *shut_out = find_unready(call, ledger, step);
    json_t *unready = find_unready(call, ledger, step + 1);
    if (call->json) {
        json_t *object = json_object();
        json_put_text(object, "done", steps[step].name);
        json_put_text(object, "next", next);
        json_object_set_new(object, "shut_out", shut_out);
        json_object_set_new(object, "unready", unready);
        output_json(object);
        return;
    }
    output_line("%s", steps[step].outcome);
    if (json_array_size(shut_out) > 0)
        output_line("These missed the step before, and will be shut out if the replicas are "
                    "renewed before they are:");
    print_names(shut_out);
    output_line("Now run \"pawl cert renew\" on EVERY client's and replica's folder, and send each "
                "pawld SIGHUP.");
    if (next != NULL) output_line("Then run \"pawl cert rotate %s\".", next);
    if (json_array_size(unready) > 0)
        output_line("As things stand, that would shut these out. Run this step again to see who is "
                    "left:");
    print_names(unready);
    json_decref(shut_out);
    json_decref(unready);
}

static int run_rotate(struct invocation *call)
{
    enum step step = STEP_START;
    while (step < STEP_FINISH && strcmp(steps[step].name, call->operands[0]) != 0) step++;
    const char *folder = option_text(call, "ca");
    struct rotation rotation = {
        .call = call,
        .next_certificate = memory_format("%s/" FILE_NEXT_CERTIFICATE, folder),
        .next_key = memory_format("%s/" FILE_NEXT_KEY, folder),
    };
    int status = authority_open(call, &rotation.authority);
    enum step due = step_due(folder);
    bool is_repeat = (step + 1) % STEP_COUNT == due;
    if (status == EXIT_DONE && step == due)
        status = take_step(&rotation, step);
    else if (status == EXIT_DONE && !is_repeat)
        status = report(EXIT_NO, "the next step is \"pawl cert rotate %s\"; nothing was changed",
                        steps[due].name);
    struct ledger ledger = {0};
    if (status == EXIT_DONE && ledger_read(folder, &ledger) != EXIT_DONE)
        report_note("so the step was taken without a look at who is ready for it");
    if (status == EXIT_DONE) print_outcome(call, &ledger, step);
    ledger_free(&ledger);
    authority_free(&rotation.authority);
    free(rotation.next_certificate);
    free(rotation.next_key);
    return status;
}

const struct command cert_rotate_command = {
    .name = "cert rotate",
    .summary = "Replace the CA in three steps, with no lock lost",
    .details =
        "\"start\" makes a new CA, to be trusted beside the old. \"switch\" has it sign. "
        "\"finish\" drops the old one. After each step, run \"cert renew\" on every client's "
        "and replica's folder, and send each pawld SIGHUP.\n"
        "The last two steps first check that every replica is ready. Each step names the "
        "clients that it, or the next, would shut out, by the CA's record of renewals. Running a "
        "step again only prints that.",
    .example = "pawl cert rotate start --ca cell/ca\npawl cert renew cell cell/replica-* alice "
               "--ca cell/ca",
    .traits = COMMAND_REPORTS,
    .operands = OPERANDS({"start|switch|finish", ARGUMENT_CHOICE}),
    .options = OPTIONS(
        OPTION_CA, {"force", ARGUMENT_FLAG, NULL, "without checking the replicas"},
        {"timeout", ARGUMENT_DURATION, "DUR", "how long to try to reach them (10s)", .minimum = 1}),
    .run = run_rotate,
};
