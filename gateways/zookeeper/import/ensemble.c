#include "gateways/zookeeper/import/ensemble.h"

#include "common/base/invariant.h"
#include "common/command/progress.h"
#include "common/command/report.h"

#include <errno.h>
#include <ev.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    WINDOW = 128, /* The server may have to hold a reply of 1 MiB for each. */
    SESSION_TIMEOUT_MS = 40000,
    READ_BYTES = 256 * 1024,
    MAX_REPLY_BYTES = 256 * 1024 * 1024, /* The names of some ten million children. */
    MAX_GREETING_BYTES = 256,
    WORD_TIMEOUT_MS = 2000,
    LENGTH_BYTES = 4
};

struct question {
    enum zk_opcode opcode;
    void *subject;
};

struct ensemble {
    struct ev_loop *events;
    struct address address;
    uint64_t timeout_ms;
    int descriptor;
    bool has_session, has_logins;
    ev_timer ping;
    struct buffer input, output;
    size_t consumed; /* Of the input. */
    uint64_t asked, sent, answered;
    struct question questions[WINDOW];
};

static int fail(const struct ensemble *ensemble, const char *cause)
{
    progress_clear();
    struct address_text address = address_format(&ensemble->address);
    if (ensemble->has_session)
        return report(EXIT_UNREACHABLE, "lost the ensemble at %s: %s; import again", address.text,
                      cause);
    return report(EXIT_UNREACHABLE,
                  "cannot reach the ensemble at %s: %s; name the plain-text client port of a "
                  "server that is in its quorum",
                  address.text, cause);
}

static void on_ready(int events, void *result)
{
    *(int *)result = events;
}

/* Returns zero, or ETIMEDOUT. */
static int await_socket(struct ensemble *ensemble, int wanted)
{
    int events = 0;
    ev_now_update(ensemble->events);
    ev_once(ensemble->events, ensemble->descriptor, wanted, (double)ensemble->timeout_ms / 1000,
            on_ready, &events);
    while (events == 0) ev_run(ensemble->events, EVRUN_ONCE);
    return events & wanted ? 0 : ETIMEDOUT;
}

/* A failure shows at the next read. */
static void send_output(struct ensemble *ensemble)
{
    if (ensemble->output.size == 0) return;
    ssize_t sent =
        send(ensemble->descriptor, ensemble->output.data, ensemble->output.size, MSG_NOSIGNAL);
    if (sent > 0) buffer_consume(&ensemble->output, (size_t)sent);
    if (ensemble->output.size == 0) ensemble->sent = ensemble->asked;
}

static int receive(struct ensemble *ensemble)
{
    /* While the server has plenty to do, requests gather so that they share a write. */
    bool must_send = ensemble->sent < ensemble->answered + WINDOW / 2;
    if (must_send) send_output(ensemble);
    int error =
        await_socket(ensemble, EV_READ | (must_send && ensemble->output.size > 0 ? EV_WRITE : 0));
    if (error != 0) return fail(ensemble, "it did not answer within --timeout");
    buffer_consume(&ensemble->input, ensemble->consumed);
    ensemble->consumed = 0;
    ssize_t size =
        read(ensemble->descriptor, buffer_reserve(&ensemble->input, READ_BYTES), READ_BYTES);
    if (size == 0) return fail(ensemble, "it closed the connection");
    if (size < 0 && errno != EAGAIN && errno != EINTR) return fail(ensemble, strerror(errno));
    if (size > 0) ensemble->input.size += (size_t)size;
    return EXIT_DONE;
}

static int next_frame(struct ensemble *ensemble, size_t max_bytes, struct jute_reader *frame)
{
    for (int status = EXIT_DONE;; status = receive(ensemble)) {
        if (status != EXIT_DONE) return status;
        struct jute_reader input = {
            bytes_after(buffer_bytes(&ensemble->input), ensemble->consumed)};
        size_t size = (uint32_t)jute_read_int(&input);
        if (size > max_bytes) return fail(ensemble, "its answer is not ZooKeeper's");
        if (input.failed || input.rest.size < size) continue;
        *frame = (struct jute_reader){bytes_of(input.rest.data, size)};
        ensemble->consumed += LENGTH_BYTES + size;
        return EXIT_DONE;
    }
}

static size_t begin_request(struct ensemble *ensemble, int32_t xid, enum zk_opcode opcode)
{
    size_t start = jute_begin_frame(&ensemble->output);
    jute_write_int(&ensemble->output, xid);
    jute_write_int(&ensemble->output, opcode);
    return start;
}

/* The replies wait in the socket until ensemble_next passes over them. */
static void on_ping(struct ev_loop *events, ev_timer *timer, int received)
{
    (void)events;
    (void)received;
    struct ensemble *ensemble = CONTAINER_OF(timer, struct ensemble, ping);
    jute_end_frame(&ensemble->output, begin_request(ensemble, ZK_PING_XID, ZK_PING));
    send_output(ensemble);
}

struct ensemble *ensemble_create(struct ev_loop *events, const struct address *address,
                                 uint64_t timeout_ms)
{
    struct ensemble *ensemble = memory_zeroed(sizeof *ensemble);
    ensemble->events = events;
    ensemble->address = *address;
    ensemble->timeout_ms = timeout_ms;
    ensemble->descriptor = -1;
    ev_init(&ensemble->ping, on_ping);
    return ensemble;
}

/* Returns an errno value. */
static int dial_endpoint(struct ensemble *ensemble, const struct endpoint *endpoint)
{
    if (ensemble->descriptor >= 0) close(ensemble->descriptor);
    ensemble->descriptor =
        socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (ensemble->descriptor < 0) return errno;
    setsockopt(ensemble->descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(ensemble->descriptor, &endpoint->any, endpoint->size) != 0 && errno != EINPROGRESS)
        return errno;
    int error = await_socket(ensemble, EV_WRITE);
    if (error == 0)
        getsockopt(ensemble->descriptor, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error;
}

static int dial(struct ensemble *ensemble)
{
    struct endpoints found;
    struct net_failure failure;
    if (!lookup_now(&ensemble->address, &found, &failure)) return fail(ensemble, failure.message);
    for (size_t i = 0; i < found.count; i++) {
        int error = dial_endpoint(ensemble, &found.items[i]);
        if (error == 0) return EXIT_DONE;
        net_fail_with_errno(&failure, error);
    }
    return fail(ensemble, failure.message);
}

static int open_session(struct ensemble *ensemble)
{
    struct buffer *out = &ensemble->output;
    size_t start = jute_begin_frame(out);
    jute_write_int(out, 0);  /* The protocol's version. */
    jute_write_long(out, 0); /* The last zxid seen. */
    jute_write_int(out, SESSION_TIMEOUT_MS);
    jute_write_long(out, 0); /* No session yet, and so no password. */
    jute_write_bytes(out, bytes_of((uint8_t[ZK_PASSWORD_SIZE]){0}, ZK_PASSWORD_SIZE));
    jute_write_bool(out, false); /* A read-only server could be stale. */
    jute_end_frame(out, start);

    struct jute_reader greeting;
    int status = next_frame(ensemble, MAX_GREETING_BYTES, &greeting);
    if (status != EXIT_DONE) return status;
    jute_read_int(&greeting);
    int32_t timeout_ms = jute_read_int(&greeting);
    if (timeout_ms <= 0) return fail(ensemble, "it gave no session");
    ensemble->has_session = true;
    ensemble->ping.repeat = (double)timeout_ms / 1000 / 4;
    ev_timer_again(ensemble->events, &ensemble->ping);
    return EXIT_DONE;
}

int ensemble_connect(struct ensemble *ensemble, const struct logins *logins)
{
    ensemble->has_logins = logins->all.count > 0;
    int status = dial(ensemble);
    if (status == EXIT_DONE) status = open_session(ensemble);
    for (size_t i = 0; status == EXIT_DONE && i < logins->all.count; i++) {
        size_t start = begin_request(ensemble, ZK_AUTH_XID, ZK_AUTH);
        jute_write_int(&ensemble->output, 0);
        jute_write_text(&ensemble->output, TEXT("digest"));
        jute_write_text(&ensemble->output, logins->all.items[i]);
        jute_end_frame(&ensemble->output, start);
    }
    return status;
}

void ensemble_close(struct ensemble *ensemble)
{
    if (ensemble == NULL) return;
    ev_timer_stop(ensemble->events, &ensemble->ping);
    /* If this is lost, the session just expires. */
    if (ensemble->has_session) {
        jute_end_frame(&ensemble->output, begin_request(ensemble, 0, ZK_CLOSE_SESSION));
        send_output(ensemble);
    }
    if (ensemble->descriptor >= 0) close(ensemble->descriptor);
    buffer_free(&ensemble->input);
    buffer_free(&ensemble->output);
    free(ensemble);
}

bool ensemble_has_logins(const struct ensemble *ensemble)
{
    return ensemble->has_logins;
}

bool ensemble_endpoints(const struct ensemble *ensemble, struct endpoint *near,
                        struct endpoint *far)
{
    near->size = far->size = sizeof(struct sockaddr_in6);
    return getsockname(ensemble->descriptor, &near->any, &near->size) == 0 &&
           getpeername(ensemble->descriptor, &far->any, &far->size) == 0;
}

char *ensemble_say(struct ensemble *ensemble, const char *word)
{
    struct ensemble *side = ensemble_create(ensemble->events, &ensemble->address,
                                            MIN(ensemble->timeout_ms, WORD_TIMEOUT_MS));
    struct endpoint near, far;
    bool is_open = ensemble_endpoints(ensemble, &near, &far) && dial_endpoint(side, &far) == 0 &&
                   send(side->descriptor, word, strlen(word), MSG_NOSIGNAL) > 0;
    while (is_open && side->input.size < READ_BYTES && await_socket(side, EV_READ) == 0) {
        ssize_t size = read(side->descriptor, buffer_reserve(&side->input, READ_BYTES), READ_BYTES);
        is_open = size > 0;
        if (is_open) side->input.size += (size_t)size;
    }
    char *answer = text_copy(bytes_text(buffer_bytes(&side->input)));
    ensemble_close(side);
    return answer;
}

bool ensemble_has_room(const struct ensemble *ensemble)
{
    return ensemble->asked - ensemble->answered < WINDOW;
}

bool ensemble_is_idle(const struct ensemble *ensemble)
{
    return ensemble->asked == ensemble->answered;
}

static int32_t xid_of(uint64_t number)
{
    return (int32_t)(number % INT32_MAX) + 1;
}

void ensemble_ask(struct ensemble *ensemble, enum zk_opcode opcode, const char *path, void *subject)
{
    INVARIANT(ensemble_has_room(ensemble));
    ensemble->questions[ensemble->asked % WINDOW] = (struct question){opcode, subject};
    size_t start = begin_request(ensemble, xid_of(ensemble->asked++), opcode);
    jute_write_text(&ensemble->output, text_of(path));
    if (opcode != ZK_GET_ACL && opcode != ZK_SYNC) jute_write_bool(&ensemble->output, false);
    jute_end_frame(&ensemble->output, start);
}

int ensemble_next(struct ensemble *ensemble, struct ensemble_reply *reply)
{
    INVARIANT(!ensemble_is_idle(ensemble));
    for (;;) {
        int status = next_frame(ensemble, MAX_REPLY_BYTES, &reply->body);
        if (status != EXIT_DONE) return status;
        int32_t xid = jute_read_int(&reply->body);
        reply->zxid = (uint64_t)jute_read_long(&reply->body);
        reply->error = jute_read_int(&reply->body);
        if (xid == ZK_AUTH_XID && reply->error != ZK_OK)
            return report(EXIT_DENIED, "the ensemble refused a login: enable its digest scheme");
        if (xid == ZK_AUTH_XID || xid == ZK_PING_XID) continue;
        if (reply->body.failed || xid != xid_of(ensemble->answered))
            return fail(ensemble, "its answer is not ZooKeeper's");
        const struct question *question = &ensemble->questions[ensemble->answered++ % WINDOW];
        reply->opcode = question->opcode;
        reply->subject = question->subject;
        return EXIT_DONE;
    }
}

int ensemble_sync(struct ensemble *ensemble, uint64_t *zxid)
{
    struct ensemble_reply reply;
    ensemble_ask(ensemble, ZK_SYNC, "/", NULL);
    int status = ensemble_next(ensemble, &reply);
    if (status != EXIT_DONE) return status;
    *zxid = reply.zxid;
    return reply.error == ZK_OK ? EXIT_DONE : ensemble_reject(ensemble, &reply, "/");
}

int ensemble_reject(const struct ensemble *ensemble, const struct ensemble_reply *reply,
                    const char *path)
{
    enum {
        AUTHENTICATION_REQUIRED = -124
    };
    progress_clear();
    struct address_text address = address_format(&ensemble->address);
    if (reply->error == AUTHENTICATION_REQUIRED)
        return report(EXIT_DENIED,
                      "%s requires authentication: give a digest login with --logins, and let the "
                      "server accept one in place of SASL",
                      address.text);
    if (reply->error == ZK_OK)
        return report(EXIT_NO, "%s sent a malformed reply about %s: try another server",
                      address.text, path);
    return report(EXIT_NO, "%s gave error %d for %s: see that server's log", address.text,
                  reply->error, path);
}
