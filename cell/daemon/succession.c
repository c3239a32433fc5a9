#include "cell/daemon/succession.h"

#include "common/api/lineage.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/ini.h"
#include "common/base/log.h"
#include "common/net/dial.h"
#include "paxos/messages.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define REPLACED_FILE "replaced"

enum {
    TICK_MS = 250,
    MAX_CONNECTIONS = 8, /* At a time. */
    DIAL_TIMEOUT_MS = 2000,
    UNREACHABLE_PAUSE_MS = 1000,
    /* The address may have gone to someone else, whose log we should not fill. */
    STRANGER_PAUSE_MS = 5000,
};

/* An address at which an old replica may come back. */
struct lookout {
    struct succession *succession;
    struct address address;
    const struct tls *tls; /* What the next dial presents. */
    struct dial *dial;
    struct stream *stream; /* To an old replica that has been told, until it hangs up. */
    uint64_t due_ms;       /* When to dial, or to hang up. */
};

struct succession {
    struct ev_loop *loop;
    struct replica *replica;
    const struct tls *own;
    uint64_t lineage;
    struct tls *certificates[LINEAGE_MAX_CELLS];
    size_t certificate_count;
    struct lookout lookouts[LINEAGE_MAX_ADDRESSES];
    size_t lookout_count;
    size_t next_lookout;
    ev_timer tick;
};

/* What would stop a replica of that cell; NULL if this cell did not replace it. */
static const struct tls *certificate_for(const struct succession *succession, uint64_t cell)
{
    for (size_t i = 0; i < succession->certificate_count; i++) {
        if (tls_identity(succession->certificates[i])->cell == cell)
            return succession->certificates[i];
    }
    bool is_earlier =
        lineage_is_later(succession->lineage, tls_identity(succession->own)->cell, cell);
    return is_earlier ? succession->own : NULL;
}

static void hang_up(struct lookout *lookout)
{
    stream_close(lookout->stream);
    lookout->stream = NULL;
}

static size_t ignore_input(void *owner, struct bytes input)
{
    (void)owner;
    return input.size;
}

static void on_closed(void *owner, const struct net_failure *failure)
{
    struct lookout *lookout = owner;
    hang_up(lookout);
    lookout->due_ms = clock_now_ms() + (failure->cause == NET_REJECTED ? STRANGER_PAUSE_MS : 0);
}

/* The certificate alone stops a replica of this release. One of the first release takes it for a
 * new member's, and stops when that member says that it was removed. */
static void dismiss(struct lookout *lookout, struct stream *stream)
{
    static const struct stream_callbacks callbacks = {.on_input = ignore_input,
                                                      .on_closed = on_closed};
    const struct identity *found = stream_identity(stream);
    log_warning("found replica %" PRIu32 " of cell %016" PRIx64
                " at %s and told it to stop, since this cell was restored in its place",
                found->replica, found->cell, address_format(&lookout->address).text);
    struct buffer message = {0};
    paxos_message_write(
        &message, &(struct message){MESSAGE_REFUSE, .header.incarnation = 1, .removed = true});
    stream_start(stream, &callbacks, lookout);
    stream_send(stream, buffer_bytes(&message));
    buffer_free(&message);
    lookout->stream = stream;
    lookout->due_ms = clock_now_ms() + STRANGER_PAUSE_MS;
}

static uint64_t pause_after(const struct net_failure *failure)
{
    /* A host that refuses is up, and may be about to start its replica. */
    if (failure->cause == NET_REFUSED) return 0;
    bool is_stranger = failure->cause == NET_UNTRUSTED || failure->cause == NET_REJECTED;
    return is_stranger ? STRANGER_PAUSE_MS : UNREACHABLE_PAUSE_MS;
}

/* Under an external CA, whoever has a former address's host by now can claim to be any cell. */
static bool is_believed(const struct succession *succession, const struct stream *stream)
{
    if (!tls_is_external(succession->own)) return true;
    struct replica_peer peers[PAXOS_MAX_MEMBERS];
    size_t count = replica_peers(succession->replica, peers);
    for (size_t i = 0; i < count; i++)
        if (stream_names_address(stream, peers[i].address)) return true;
    return stream_names_address(stream, replica_address(succession->replica));
}

static void start_dial(struct lookout *lookout);

static void on_dialed(void *owner, struct stream *stream, const struct net_failure *failure)
{
    struct lookout *lookout = owner;
    struct succession *succession = lookout->succession;
    const struct tls *presented = lookout->tls;
    lookout->dial = NULL;
    /* Never this replica's own at first: a peer that answered would drop its link for the dial. */
    lookout->tls = succession->certificates[0];
    lookout->due_ms = clock_now_ms();
    if (stream == NULL) {
        lookout->due_ms += pause_after(failure);
        return;
    }
    const struct identity *found = stream_identity(stream);
    if (is_believed(succession, stream)) replica_on_stranger(succession->replica, found);
    const struct tls *needed = certificate_for(succession, found->cell);
    if (needed == presented) {
        dismiss(lookout, stream);
        return;
    }
    stream_close(stream);
    lookout->due_ms += STRANGER_PAUSE_MS;
    if (needed == NULL || presented != succession->certificates[0]) return;
    lookout->tls = needed;
    start_dial(lookout);
}

static void start_dial(struct lookout *lookout)
{
    lookout->dial = dial_start(lookout->succession->loop, lookout->tls, &lookout->address,
                               DIAL_TIMEOUT_MS, false, on_dialed, lookout);
}

/* Whether this replica, or a peer to which it has a link, is there. */
static bool is_taken(const struct succession *succession, const struct address *address)
{
    struct address_text spelling = address_format(address);
    const char *own = replica_address(succession->replica);
    if (own != NULL && strcmp(own, spelling.text) == 0) return true;
    struct replica_peer peers[PAXOS_MAX_MEMBERS];
    size_t count = replica_peers(succession->replica, peers);
    for (size_t i = 0; i < count; i++) {
        if (peers[i].linked && strcmp(peers[i].address, spelling.text) == 0) return true;
    }
    return false;
}

static void on_tick(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    struct succession *succession = CONTAINER_OF(watcher, struct succession, tick);
    uint64_t now_ms = clock_now_ms();
    size_t busy = 0;
    for (size_t i = 0; i < succession->lookout_count; i++) {
        struct lookout *lookout = &succession->lookouts[i];
        if (lookout->stream != NULL && now_ms >= lookout->due_ms) hang_up(lookout);
        busy += lookout->dial != NULL || lookout->stream != NULL;
    }
    for (size_t i = 0; i < succession->lookout_count && busy < MAX_CONNECTIONS; i++) {
        struct lookout *lookout =
            &succession->lookouts[succession->next_lookout++ % succession->lookout_count];
        if (lookout->dial != NULL || lookout->stream != NULL || now_ms < lookout->due_ms ||
            is_taken(succession, &lookout->address))
            continue;
        start_dial(lookout);
        busy++;
    }
}

static char *open_certificate(struct succession *succession, const char *ca, const char *folder,
                              const char *cell)
{
    char *certificate = memory_format("%s/%s.crt", folder, cell);
    char *key = memory_format("%s/%s.key", folder, cell);
    char *error = NULL;
    struct tls *tls =
        tls_is_external(succession->own)
            ? tls_open_alias(succession->own, strtoull(cell, NULL, 16), LINEAGE_SUCCESSOR_NUMBER)
            : tls_open(&(struct tls_options){ca, certificate, key}, &error);
    if (tls != NULL && tls_identity(tls)->cell == tls_identity(succession->own)->cell) {
        error = memory_format("%s names this replica's own cell, so it is a later cell's", folder);
        tls_close(tls);
    } else if (tls != NULL) {
        succession->certificates[succession->certificate_count++] = tls;
    }
    free(certificate);
    free(key);
    return error;
}

static char *read_former(struct succession *succession, const char *ca, const char *folder)
{
    struct former {
        struct ini_list cells, addresses;
    } former = {0};
    const struct ini_key keys[] = {
        {"cell", INI_LIST, offsetof(struct former, cells), true},
        {"replica", INI_LIST, offsetof(struct former, addresses), true, .check = address_check},
    };
    char *file = memory_format("%s/" LINEAGE_FORMER_FILE, folder);
    char *error = ini_read(file, keys, COUNT_OF(keys), &former);
    if (error == NULL &&
        (former.cells.count > LINEAGE_MAX_CELLS || former.addresses.count > LINEAGE_MAX_ADDRESSES))
        error = memory_format("%s may list at most %d cells and %d replicas", file,
                              LINEAGE_MAX_CELLS, LINEAGE_MAX_ADDRESSES);
    /* The newest first, as the likeliest to come back. */
    for (size_t i = former.cells.count; i > 0 && error == NULL; i--)
        error = open_certificate(succession, ca, folder, former.cells.items[i - 1]);
    for (size_t i = 0; i < former.addresses.count && error == NULL; i++) {
        struct lookout *lookout = &succession->lookouts[succession->lookout_count++];
        *lookout = (struct lookout){succession, .tls = succession->certificates[0]};
        address_parse(former.addresses.items[i], &lookout->address);
    }
    ini_release(keys, COUNT_OF(keys), &former);
    free(file);
    return error;
}

struct succession *succession_start(struct ev_loop *loop, struct replica *replica,
                                    const struct tls *tls, const struct config *config)
{
    char *folder = file_path_beside(config->certificate, LINEAGE_FORMER_FOLDER);
    if (access(folder, F_OK) != 0 && errno == ENOENT) {
        free(folder);
        return NULL;
    }
    struct replica_statistics statistics;
    replica_statistics(replica, &statistics);
    struct succession *succession = memory_allocate(sizeof *succession);
    *succession = (struct succession){loop, replica, tls, statistics.lineage};
    ev_timer_init(&succession->tick, on_tick, 0, TICK_MS / 1e3);
    char *error = read_former(succession, config->ca, folder);
    if (error == NULL)
        ev_timer_start(loop, &succession->tick);
    else
        log_warning("will not look for replicas of the cells that this one replaced: %s", error);
    free(error);
    free(folder);
    return succession;
}

void succession_stop(struct succession *succession)
{
    if (succession == NULL) return;
    ev_timer_stop(succession->loop, &succession->tick);
    for (size_t i = 0; i < succession->lookout_count; i++) {
        dial_cancel(succession->lookouts[i].dial);
        hang_up(&succession->lookouts[i]);
    }
    for (size_t i = 0; i < succession->certificate_count; i++)
        tls_close(succession->certificates[i]);
    free(succession);
}

void succession_note_replaced(const char *data_folder)
{
    char *path = memory_format("%s/" REPLACED_FILE, data_folder);
    struct text note =
        TEXT("A restore has replaced this replica's cell, so pawld will not start.\n");
    int error = file_write(path, text_bytes(note), 0600);
    if (error != 0)
        log_error("cannot write %s: %s; disable this replica's service, or it will run again at "
                  "the next boot",
                  path, strerror(error));
    free(path);
}

char *succession_refusal(const char *data_folder)
{
    char *path = memory_format("%s/" REPLACED_FILE, data_folder);
    char *refusal = NULL;
    if (access(path, F_OK) == 0)
        refusal = memory_format("%s Only if the restored cell has been stopped for good instead, "
                                "remove %s.",
                                REPLICA_REPLACED_TEXT, path);
    free(path);
    return refusal;
}
