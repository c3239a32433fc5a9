/* Also session open, session renew and session close. */
#include "tools/pawl/files/session_file.h"

#include "client/json/json.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/random.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_FILE_BYTES 4096

/* A resume that is under way. */
struct resuming {
    const char *file;
    uint64_t id; /* Zero until the file has been read. */
    struct pawl_session *session;
    struct pawl_call *opening;
};

/* A second resume would take the session away from the first. */
static int refuse_repeat(const struct resuming *first, const struct resuming *resuming)
{
    for (const struct resuming *earlier = first; earlier < resuming; earlier++)
        if (earlier->id == resuming->id)
            return report(EXIT_USAGE, "%s and %s name the same session; name it once",
                          earlier->file, resuming->file);
    return EXIT_DONE;
}

/* `first` starts the array that holds `resuming`. */
static int begin_resuming(struct invocation *call, const struct resuming *first,
                          struct resuming *resuming)
{
    struct pawl_client *client;
    int status = connect_client(call, &client);
    if (status != EXIT_DONE) return status;
    struct buffer text = {0};
    int error = file_read(resuming->file, MAX_FILE_BYTES, &text);
    json_t *saved = error == 0 ? json_loadb((const char *)text.data, text.size, 0, NULL) : NULL;
    buffer_free(&text);
    if (error != 0 && error != EFBIG)
        return report(EXIT_USAGE, "cannot read %s: %s", resuming->file, file_error_text(error));
    json_int_t id;
    int lease_ms = 0;
    const char *digits, *label = NULL;
    uint8_t secret[PAWL_SECRET_SIZE];
    size_t size;
    if (json_unpack(saved, "{sIsssiss}", "session", &id, "secret", &digits, "lease_ms", &lease_ms,
                    "label", &label) != 0 ||
        id <= 0 || OPENSSL_hexstr2buf_ex(secret, sizeof secret, &size, digits, '\0') != 1 ||
        size != sizeof secret) {
        status =
            report(EXIT_USAGE, "%s is not a file that \"pawl session open\" wrote", resuming->file);
    } else {
        resuming->id = (uint64_t)id;
        status = refuse_repeat(first, resuming);
    }
    if (status == EXIT_DONE)
        pawl_session_open(client,
                          PAWL_SESSION_OPTIONS(.lease_ms = (uint32_t)lease_ms, .label = label,
                                               .secret = secret, .resume = resuming->id),
                          PAWL_OPTIONS(.pipelined = 1), &resuming->session, &resuming->opening);
    json_decref(saved);
    return status;
}

/* Leaves the session NULL after a failure. */
static enum pawl_status finish_resuming(struct resuming *resuming)
{
    enum pawl_status status = pawl_call_wait(resuming->opening, PAWL_FOREVER);
    pawl_call_free(resuming->opening);
    if (status == PAWL_OK) return status;
    pawl_session_abandon(resuming->session);
    resuming->session = NULL;
    return status;
}

static int report_resuming(const char *file, enum pawl_status status)
{
    if (status == PAWL_OK) return EXIT_DONE;
    if (status == PAWL_SESSION_EXPIRED || status == PAWL_SESSION_EVICTED)
        return report(EXIT_NO, "the session in %s has ended; remove the file and open another",
                      file);
    return report(exit_status_of(status), "%s: %s", file, pawl_message());
}

int session_file_resume(struct invocation *call, const char *file, struct pawl_session **session)
{
    struct resuming resuming = {file};
    int status = begin_resuming(call, &resuming, &resuming);
    if (status == EXIT_DONE) status = report_resuming(file, finish_resuming(&resuming));
    *session = resuming.session;
    return status;
}

static int save(int descriptor, uint64_t id, const struct pawl_session_options *options)
{
    char digits[2 * PAWL_SECRET_SIZE + 1];
    OPENSSL_buf2hexstr_ex(digits, sizeof digits, NULL, options->secret, PAWL_SECRET_SIZE, '\0');
    json_t *saved = json_object();
    json_put_number(saved, "session", id);
    json_put_text(saved, "secret", digits);
    json_put_number(saved, "lease_ms", options->lease_ms);
    json_put_text(saved, "label", options->label);
    errno = 0;
    bool is_saved = json_dumpfd(saved, descriptor, 0) == 0 && fsync(descriptor) == 0;
    int error = errno != 0 ? errno : EIO;
    json_decref(saved);
    return is_saved ? 0 : error;
}

static int open_into(struct invocation *call, struct pawl_client *client, int descriptor)
{
    uint8_t secret[PAWL_SECRET_SIZE];
    random_fill(secret, sizeof secret);
    const char *label = option_text(call, "label");
    struct pawl_session_options *options =
        PAWL_SESSION_OPTIONS(.lease_ms =
                                 (uint32_t)option_number(call, "lease", PAWL_DEFAULT_LEASE_MS),
                             .label = label != NULL ? label : "pawl session", .secret = secret);
    struct pawl_session *session;
    int status = report_status(pawl_session_open(client, options, NULL, &session, NULL));
    if (status != EXIT_DONE) return status;
    uint64_t id = pawl_session_id(session);
    int error = save(descriptor, id, options);
    /* After a failure the session is closed with the client. */
    if (error != 0)
        return report(EXIT_NO, "cannot write %s: %s", call->operands[0], strerror(error));
    pawl_session_abandon(session);
    if (call->json) {
        json_t *object = json_object();
        json_put_number(object, "session", id);
        output_json(object);
    } else {
        output_line("%" PRIu64, id);
    }
    return EXIT_DONE;
}

static int run_open(struct invocation *call)
{
    const char *file = call->operands[0];
    struct pawl_client *client;
    int status = connect_client(call, &client);
    if (status != EXIT_DONE) return status;
    int descriptor = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0 && errno == EEXIST)
        return report(EXIT_NO, "%s exists; close its session, or choose another file", file);
    if (descriptor < 0) return report(EXIT_NO, "cannot make %s: %s", file, strerror(errno));
    status = open_into(call, client, descriptor);
    close(descriptor);
    if (status != EXIT_DONE) unlink(file);
    return status;
}

const struct command session_open_command = {
    .name = "session open",
    .summary = "Open a session that outlives this command",
    .details =
        "Prints its id, and writes its secret to FILE, which must not exist. Files that "
        "\"pawl create --session FILE\" makes go when the session does. It ends unless it is "
        "renewed within each lease.",
    .example = "pawl session open web.session --lease 30s\n"
               "pawl create -p --session web.session /services/web/a 10.0.0.1:80",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"FILE", ARGUMENT_FILE}),
    .options =
        OPTIONS({"lease", ARGUMENT_DURATION, "DUR", "how long it lasts without a renewal (12s)",
                 .minimum = PAWL_MIN_LEASE_MS, .maximum = PAWL_MAX_LEASE_MS},
                {"label", ARGUMENT_TEXT, "TEXT", "what \"pawl sessions\" shows for it"}),
    .run = run_open,
};

static int run_renew(struct invocation *call)
{
    struct pawl_client *client;
    int status = connect_client(call, &client);
    if (status != EXIT_DONE) return status;
    struct resuming *all = memory_zeroed(call->operand_count * sizeof *all);
    for (size_t i = 0; i < call->operand_count; i++) {
        all[i].file = call->operands[i];
        int begun = begin_resuming(call, all, &all[i]);
        if (status == EXIT_DONE) status = begun;
    }
    for (size_t i = 0; i < call->operand_count; i++) {
        if (all[i].opening == NULL) continue;
        int renewed = report_resuming(all[i].file, finish_resuming(&all[i]));
        if (status == EXIT_DONE) status = renewed;
        pawl_session_abandon(all[i].session);
    }
    free(all);
    return status;
}

const struct command session_renew_command = {
    .name = "session renew",
    .summary = "Start a new lease for each of those sessions",
    .details = "If one has ended, the exit status is 1 and the others are still renewed.",
    .example = "while curl -fs localhost/health; do pawl session renew web.session; sleep 10; done",
    .traits = COMMAND_CONNECTS,
    .operands = OPERANDS({"FILE", ARGUMENT_FILE, .repeats = true}),
    .run = run_renew,
};

static int run_close(struct invocation *call)
{
    struct resuming resuming = {call->operands[0]};
    int status = begin_resuming(call, &resuming, &resuming);
    if (status != EXIT_DONE) return status;
    enum pawl_status closed = finish_resuming(&resuming);
    if (closed == PAWL_OK) closed = pawl_session_close(resuming.session, NULL, NULL);
    if (closed != PAWL_OK && closed != PAWL_SESSION_EXPIRED && closed != PAWL_SESSION_EVICTED)
        return report_status(closed);
    if (unlink(resuming.file) == 0) return EXIT_DONE;
    return report(EXIT_NO, "the session has ended, but %s stays: %s", resuming.file,
                  strerror(errno));
}

const struct command session_close_command = {
    .name = "session close",
    .summary = "End that session now, and remove its file",
    .details = "Its nodes go with it. A session that has already ended is no error.",
    .example = "pawl session close web.session",
    .traits = COMMAND_CONNECTS,
    .operands = OPERANDS({"FILE", ARGUMENT_FILE}),
    .run = run_close,
};
