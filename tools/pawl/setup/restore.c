#include "tools/pawl/setup/restore.h"

#include "client/json/json.h"
#include "common/api/lineage.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/net/dial.h"
#include "common/net/x509.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/pawld.h"
#include "tools/pawl/setup/records.h"

#include <errno.h>
#include <ev.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    ANSWER_MS = 3000
};

/* What pawld --merge says of the sources. */
struct merged {
    json_t *document;
    uint64_t cell;
    json_int_t revision;
    json_int_t base_revision;
    json_t *addresses;
};

static int merge_sources(struct restore_inputs *restore, const struct invocation *call,
                         struct merged *merged)
{
    const char *arguments[2 * COMMAND_MAX_REPEATS + 3] = {"--merge", restore->backup};
    const char **next = arguments + 2;
    const char *source;
    for (size_t i = 0; (source = option_text_at(call, "restore", i)) != NULL; i++) {
        *next++ = "--restore";
        *next++ = source;
    }
    struct buffer output = {0};
    int status = pawld_run(arguments, &output);
    merged->document = json_loadb((const char *)output.data, output.size, 0, NULL);
    buffer_free(&output);
    if (status != EXIT_DONE) return status;
    const char *cell, *lineage;
    if (json_unpack(merged->document, "{s:s, s:s, s:I, s:I, s:o}", "cell", &cell, "lineage",
                    &lineage, "revision", &merged->revision, "base_revision",
                    &merged->base_revision, "addresses", &merged->addresses) != 0 ||
        !cell_id_parse(cell, &merged->cell) || !cell_id_parse(lineage, &restore->lineage))
        return report(EXIT_NO, "pawld did not describe %s; use a pawld of this release",
                      option_text(call, "restore"));
    restore->reached_revision = (uint64_t)merged->revision;
    return EXIT_DONE;
}

static void add_addresses(struct ancestry *ancestry, const struct ini_list *addresses)
{
    for (size_t i = 0; i < addresses->count; i++)
        ancestry_add_address(ancestry, addresses->items[i]);
}

/* A CA that was kept offline knows fewer of the cell's addresses than its clients do. */
static void add_addresses_of_client(struct restore_inputs *restore, const char *config)
{
    struct roster roster = {0};
    free(config != NULL ? roster_read(config, &roster) : NULL);
    if (roster.lineage == restore->lineage) add_addresses(&restore->ancestry, &roster.addresses);
    roster_free(&roster);
}

static void recall_source(struct restore_inputs *restore, const struct merged *merged)
{
    struct ancestry *ancestry = &restore->ancestry;
    ancestry_add_cell(ancestry, restore->lineage);
    ancestry_add_cell(ancestry, merged->cell);
    add_addresses_of_client(restore, getenv("PAWL_CONFIG"));
    for (size_t i = 0; i < json_array_size(merged->addresses); i++) {
        const char *address = json_string_value(json_array_get(merged->addresses, i));
        if (address != NULL) ancestry_add_address(ancestry, address);
    }
}

static int recall_authority(struct restore_inputs *restore, const struct authority *old)
{
    if (old->roster.lineage != restore->lineage) {
        return report(EXIT_USAGE,
                      "%s is the CA of cell %s, but the backup is of cell %s; give that cell's "
                      "CA, or leave out --ca",
                      old->folder, hex_words(old->roster.lineage).text,
                      hex_words(restore->lineage).text);
    }
    struct ancestry *ancestry = &restore->ancestry;
    int status = ancestry_read(old->folder, ancestry);
    if (status != EXIT_DONE) return status;
    char *beside = memory_format("%s/../" FILE_CLIENT_CONFIG, old->folder);
    add_addresses_of_client(restore, beside);
    free(beside);
    add_addresses(ancestry, &old->roster.addresses);
    return EXIT_DONE;
}

static int choose_start(struct restore_inputs *restore, const struct merged *merged)
{
    struct ancestry *ancestry = &restore->ancestry;
    uint64_t now_us = clock_wall_us();
    uint64_t base = (uint64_t)merged->base_revision;
    uint64_t known = MAX(restore->reached_revision, ancestry->revision);
    uint64_t rank = MAX(lineage_rank(restore->lineage, merged->cell),
                        ancestry_highest_rank(ancestry, restore->lineage));
    restore->first_revision = lineage_next_revision(base, known, now_us);
    restore->cell = lineage_next_cell(restore->lineage, rank, now_us);
    if (restore->first_revision == 0)
        return report(EXIT_USAGE,
                      "the cell has reached revision %" PRIu64
                      ", so a restored one's tokens would come too near 2^63; nothing was made",
                      known);
    if (restore->cell == 0)
        return report(EXIT_USAGE, "this machine's clock is centuries ahead, or an earlier "
                                  "restore's was; nothing was made");
    snprintf(restore->revision_floor, sizeof restore->revision_floor, "%" PRIu64,
             restore->first_revision - base);
    ancestry->revision = restore->first_revision;
    ancestry_add_cell(ancestry, restore->cell);
    return EXIT_DONE;
}

int restore_plan(struct restore_inputs *restore, const struct invocation *call, const char *draft,
                 const struct authority *old, const struct ini_list *addresses)
{
    restore->backup = memory_format("%s/merged.backup", draft);
    if (old != NULL) restore->revoked = memory_format("%s/" FILE_REVOKED, old->folder);
    restore->is_external = option_given(call, "external-ca");
    struct merged merged = {0};
    int status = merge_sources(restore, call, &merged);
    if (status == EXIT_DONE && old != NULL) status = recall_authority(restore, old);
    if (status == EXIT_DONE && (old != NULL || restore->is_external))
        recall_source(restore, &merged);
    if (status == EXIT_DONE) status = choose_start(restore, &merged);
    add_addresses(&restore->ancestry, addresses);
    json_decref(merged.document);
    return status;
}

struct old_cell_probe {
    struct ev_loop *loop;
    size_t *unfinished;
    bool is_external;
    struct dial *dial;
    bool has_answered;
};

/* Dates are checked only once the CA has been recognized, and it may be our clock that is wrong. */
static bool is_only_out_of_date(const struct net_failure *failure)
{
    return failure->cause == NET_UNTRUSTED &&
           (strstr(failure->message, x509_explain(X509_V_ERR_CERT_NOT_YET_VALID)) != NULL ||
            strstr(failure->message, x509_explain(X509_V_ERR_CERT_HAS_EXPIRED)) != NULL);
}

static void on_dialed(void *owner, struct stream *stream, const struct net_failure *failure)
{
    struct old_cell_probe *probe = owner;
    probe->dial = NULL;
    /* A cell that is moving to an external CA still answers under its own. */
    probe->has_answered = stream != NULL || is_only_out_of_date(failure) ||
                          (probe->is_external && failure->cause == NET_UNTRUSTED);
    stream_close(stream);
    if (--*probe->unfinished == 0) ev_break(probe->loop, EVBREAK_ALL);
}

static void on_deadline(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)watcher, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

/* A handshake is answer enough: a replica that would refuse this client still serves others. */
static void probe_all(struct ev_loop *loop, const struct tls *tls, const struct ini_list *addresses,
                      struct old_cell_probe *probes)
{
    size_t unfinished = addresses->count;
    for (size_t i = 0; i < addresses->count; i++) {
        struct address address;
        address_parse(addresses->items[i], &address);
        probes[i] = (struct old_cell_probe){loop, &unfinished, tls_is_external(tls)};
        probes[i].dial = dial_start(loop, tls, &address, ANSWER_MS, false, on_dialed, &probes[i]);
    }
    ev_timer deadline;
    ev_timer_init(&deadline, on_deadline, 2 * ANSWER_MS / 1e3, 0);
    ev_timer_start(loop, &deadline);
    ev_run(loop, 0);
    ev_timer_stop(loop, &deadline);
    for (size_t i = 0; i < addresses->count; i++) dial_cancel(probes[i].dial);
}

static int report_answers(const struct ini_list *addresses, const struct old_cell_probe *probes)
{
    struct buffer list = {0};
    for (size_t i = 0; i < addresses->count; i++) {
        if (probes[i].has_answered)
            buffer_format(&list, "%s%s", list.size > 0 ? ", " : "", addresses->items[i]);
    }
    if (list.size == 0) return EXIT_DONE;
    report_note(
        "the old cell still answers at %s, and two cells would grant the same locks; nothing "
        "was made. Stop every one of its replicas first. For a drill, leave out %s",
        (const char *)list.data, probes[0].is_external ? "--external-ca and --admin" : "--ca");
    buffer_free(&list);
    return EXIT_NO;
}

int restore_require_silence(const struct restore_inputs *restore, const char *client_folder)
{
    char *ca = memory_format("%s/" FILE_TRUSTED, client_folder);
    char *certificate = memory_format("%s/" FILE_CLIENT_CERTIFICATE, client_folder);
    char *key = memory_format("%s/client.key", client_folder);
    char *problem = NULL;
    struct tls_options files = restore->is_external
                                   ? (struct tls_options){ca, .naming.is_external = true}
                                   : (struct tls_options){ca, certificate, key};
    struct tls *tls = tls_open(&files, &problem);
    struct ev_loop *loop = ev_loop_new(EVFLAG_NOENV);
    int status = report_problem(EXIT_NO, problem);
    if (status == EXIT_DONE && loop == NULL)
        status = report(EXIT_NO, "cannot look for the old cell; raise the limit on open files");
    if (status == EXIT_DONE) {
        const struct ini_list *addresses = &restore->ancestry.addresses;
        struct old_cell_probe *probes = memory_zeroed(addresses->count * sizeof *probes);
        probe_all(loop, tls, addresses, probes);
        status = report_answers(addresses, probes);
        free(probes);
    }
    if (loop != NULL) ev_loop_destroy(loop);
    tls_close(tls);
    free(ca);
    free(certificate);
    free(key);
    return status;
}

int restore_finish(const struct restore_inputs *restore)
{
    int error = unlink(restore->backup) == 0 ? file_sync_parent(restore->backup) : errno;
    if (error == 0) return EXIT_DONE;
    return report(EXIT_NO, "cannot remove %s: %s", restore->backup, strerror(error));
}

void restore_free(struct restore_inputs *restore)
{
    free(restore->backup);
    free(restore->revoked);
    ancestry_free(&restore->ancestry);
}
