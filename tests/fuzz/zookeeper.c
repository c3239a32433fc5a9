/* ZooKeeper's clients' bytes, into a gateway with a live cell behind it. Whatever they say, it must
 * send whole frames, answer in order, keep serving a bystander, and hold nothing once all have
 * gone. */
#include "common/base/invariant.h"
#include "common/base/splitmix.h"
#include "gateways/zookeeper/core/gateway.h"
#include "gateways/zookeeper/wire/jute.h"
#include "gateways/zookeeper/wire/protocol.h"
#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/lone_cell.h"
#include "tests/fuzz/support/zookeeper_requests.h"

#include <stdlib.h>

enum {
    CALLERS = 2, /* The bystander comes after them. */
    TIMEOUT_MS = 1000,
    MEMORY_BYTES = 3 * ZK_MAX_FRAME,
    MAX_STEPS = 5000
};

struct caller {
    struct zk_connection *connection; /* NULL once closed. */
    struct buffer input;
    struct buffer xids; /* Of the requests that were taken, and have not been answered. */
    bool has_begun;     /* Its first frame was taken. */
    bool asks_word;
    bool is_answered; /* So was its connect. */
    bool paused;
    bool deaf;
    size_t backlog;
    int64_t session;
    uint8_t password[ZK_PASSWORD_SIZE];
};

static struct shell {
    struct rig *cell;
    struct client *client;
    struct client_link *link; /* NULL while there is none. */
    struct end *end;
    bool is_connected;
    struct zk_gateway *gateway;
    struct caller callers[CALLERS + 1];
    uint64_t now_ms;
    int32_t xid;
    uint64_t chance;
} shell;

static void *on_dial(void *context, struct client_link *link, const char *address)
{
    (void)context;
    (void)address;
    INVARIANT(shell.link == NULL);
    shell.link = link;
    shell.is_connected = false;
    return shell.end = lone_cell_dial(shell.cell);
}

static size_t send_to_cell(void *context, void *end, struct bytes bytes)
{
    (void)context;
    lone_cell_send(end, bytes);
    return 0;
}

static void close_link(void *context, void *end)
{
    (void)context;
    lone_cell_close(end);
    shell.link = NULL;
}

static void take_connect_reply(struct caller *caller, struct jute_reader *frame)
{
    caller->is_answered = true;
    (void)jute_read_long(frame);
    caller->session = jute_read_long(frame);
    struct bytes password = jute_read_bytes(frame);
    INVARIANT(password.size == ZK_PASSWORD_SIZE);
    memcpy(caller->password, password.data, password.size);
}

static void take_reply(struct caller *caller, struct jute_reader *frame)
{
    int32_t xid = jute_read_int(frame);
    bool is_event = jute_read_long(frame) == -1;
    (void)jute_read_int(frame);
    INVARIANT(!frame->failed && (!is_event || xid == ZK_EVENT_XID));
    if (is_event) return;
    INVARIANT(caller->xids.size > 0 && memcmp(caller->xids.data, &xid, sizeof xid) == 0);
    buffer_consume(&caller->xids, sizeof xid);
}

static size_t on_send(void *context, void *socket, struct bytes bytes)
{
    (void)context;
    struct caller *caller = socket;
    INVARIANT(caller->connection != NULL);
    for (struct jute_reader frames = {bytes}; frames.rest.size > 0 && !caller->asks_word;) {
        struct jute_reader frame = {jute_read_bytes(&frames)};
        INVARIANT(!frames.failed);
        (caller->is_answered ? take_reply : take_connect_reply)(caller, &frame);
    }
    return caller->backlog += caller->deaf ? bytes.size : 0;
}

static void on_pause(void *context, void *socket, bool paused)
{
    (void)context;
    ((struct caller *)socket)->paused = paused;
}

static void on_close(void *context, void *socket, bool gently)
{
    (void)context;
    (void)gently;
    struct caller *caller = socket;
    INVARIANT(caller->connection != NULL);
    caller->connection = NULL;
}

static void on_random(void *context, void *bytes, size_t size)
{
    (void)context;
    for (size_t i = 0; i < size; i++) ((uint8_t *)bytes)[i] = (uint8_t)splitmix_next(&shell.chance);
}

static void on_log(void *context, const char *line)
{
    (void)context;
    INVARIANT(strlen(line) > 0);
}

static void offer_input(struct caller *caller)
{
    if (caller->connection == NULL || caller->paused || caller->input.size == 0) return;
    size_t size = zk_on_input(caller->connection, buffer_bytes(&caller->input), shell.now_ms);
    struct jute_reader frames = {bytes_of(caller->input.data, size)};
    for (; frames.rest.size > 0 && !caller->asks_word; caller->has_begun = true) {
        struct jute_reader frame = {jute_read_bytes(&frames)};
        INVARIANT(!frames.failed || !caller->has_begun);
        caller->asks_word = frames.failed;
        int32_t xid = jute_read_int(&frame);
        if (jute_read_int(&frame) == ZK_PING) xid = ZK_PING_XID;
        if (caller->has_begun) buffer_append(&caller->xids, &xid, sizeof xid);
    }
    buffer_consume(&caller->input, size);
}

static void serve_link(void)
{
    if (!shell.is_connected) client_on_connected(shell.client, shell.link, 1, shell.now_ms);
    shell.is_connected = true;
    /* Nothing that one caller sends may cost all of them the gateway's link. */
    struct buffer *input = lone_cell_input(shell.end);
    INVARIANT(input != NULL);
    if (input->size > 0)
        client_on_input(shell.client, shell.link, buffer_bytes(input), shell.now_ms);
    input->size = 0;
}

static void step(uint64_t length_ms)
{
    shell.now_ms = lone_cell_step(shell.cell, length_ms);
    if (shell.link != NULL) serve_link();
    for (size_t i = 0; i < COUNT_OF(shell.callers); i++) offer_input(&shell.callers[i]);
    zk_gateway_flush(shell.gateway, shell.now_ms);
    client_flush(shell.client, shell.now_ms);
}

#define STEP_UNTIL(condition)                                                                      \
    for (int steps = 0; !(condition); step(1)) INVARIANT(steps++ < MAX_STEPS)

static void hang_up(struct caller *caller)
{
    if (caller->connection != NULL) zk_on_closed(caller->connection, shell.now_ms);
    buffer_free(&caller->input);
    buffer_free(&caller->xids);
    *caller = (struct caller){0};
}

static void call(struct caller *caller)
{
    hang_up(caller);
    struct zk_peer peer = {TEXT("10.0.0.1"), 1};
    if (caller == &shell.callers[1]) peer = (struct zk_peer){TEXT("::1"), 2, TEXT("CN=cat")};
    caller->connection = zk_gateway_accept(shell.gateway, caller, &peer, shell.now_ms);
}

/* `earlier` has the session to resume, if any. */
static void write_connect(struct caller *caller, const struct caller *earlier, int32_t timeout_ms)
{
    size_t frame = jute_begin_frame(&caller->input);
    jute_write_int(&caller->input, 0);
    jute_write_long(&caller->input, 0);
    jute_write_int(&caller->input, timeout_ms);
    jute_write_long(&caller->input, earlier->session);
    jute_write_bytes(&caller->input, bytes_of(earlier->password, ZK_PASSWORD_SIZE));
    jute_write_bool(&caller->input, false);
    jute_end_frame(&caller->input, frame);
}

static void call_again(struct bytes *input, struct caller *caller)
{
    static const char *const words[] = {"conf", "envi", "isro", "mntr", "ruok", "srvr", "stat"};
    uint8_t choice = take_byte(input);
    struct caller earlier = choice % 3 < CALLERS ? shell.callers[choice % 3] : (struct caller){0};
    call(caller);
    if (choice < 208) write_connect(caller, &earlier, TIMEOUT_MS);
    if (choice >= 176 && choice < 208) take_damage(input, &caller->input, 0);
    if (choice >= 224) buffer_append(&caller->input, words[choice % COUNT_OF(words)], 4);
}

static void send_request(struct bytes *input, struct caller *caller, uint8_t choice)
{
    struct buffer record = {0};
    jute_write_int(&record, ++shell.xid);
    take_zookeeper_request(input, &record);
    if (choice >= 176) take_damage(input, &record, 0);
    /* Enough to fill the connection's queue. */
    size_t copies = choice >= 172 && choice < 176 && record.size < 100 ? 70 : 1;
    while (copies-- > 0) jute_write_bytes(&caller->input, buffer_bytes(&record));
    buffer_free(&record);
}

static void ping_bystander(void)
{
    struct caller *bystander = &shell.callers[CALLERS];
    jute_write_int(&bystander->input, 8);
    jute_write_int(&bystander->input, ZK_PING_XID);
    jute_write_int(&bystander->input, ZK_PING);
    STEP_UNTIL(bystander->input.size == 0 && bystander->xids.size == 0);
}

static void act(struct bytes *input, struct caller *caller)
{
    uint8_t choice = take_byte(input);
    if (choice < 200) {
        send_request(input, caller, choice);
    } else if (choice < 208) {
        struct bytes raw = take_raw(input);
        buffer_append(&caller->input, raw.data, raw.size);
    } else if (choice < 232) {
        call_again(input, caller);
    } else if (choice < 244) {
        for (size_t i = 0; i <= choice % 12U; i++) step(150);
        ping_bystander();
    } else if (choice < 252) {
        caller->deaf = !caller->deaf;
        if (caller->connection != NULL && caller->backlog > 0)
            zk_on_drained(caller->connection, shell.now_ms);
        caller->backlog = 0;
    } else if (shell.link != NULL) {
        struct client_link *link = shell.link;
        close_link(NULL, shell.end);
        client_on_closed(shell.client, link, PAWL_NOT_SENT, "it broke", shell.now_ms);
        STEP_UNTIL(client_is_idle(shell.client));
    }
    for (size_t i = 0; i < choice % 4U * 2; i++) step(1);
}

static void start(void)
{
    shell = (struct shell){lone_cell_start()};
    shell.now_ms = lone_cell_step(shell.cell, 1);
    struct client_settings client = {zk_client_effects(), .addresses = (const char *[]){"a:1"},
                                     .address_count = 1, .seed = {1, 2}};
    client.effects.dial = on_dial;
    client.effects.send = send_to_cell;
    client.effects.close = close_link;
    shell.client = client_create(&client);
    struct zk_settings settings = {{NULL, on_send, on_pause, on_close, on_random, on_log},
                                   shell.client,
                                   TEXT("/zk"),
                                   .min_timeout_ms = TIMEOUT_MS,
                                   .memory_bytes = MEMORY_BYTES};
    shell.gateway = zk_gateway_create(&settings, shell.now_ms);
    for (size_t i = 0; i < COUNT_OF(shell.callers); i++) {
        call(&shell.callers[i]);
        write_connect(&shell.callers[i], &(struct caller){0}, i < CALLERS ? TIMEOUT_MS : INT32_MAX);
    }
    for (size_t i = 0; i < COUNT_OF(shell.callers); i++) STEP_UNTIL(shell.callers[i].session != 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size);
    start();
    while (input.size > 0) act(&input, &shell.callers[take_byte(&input) % CALLERS]);
    for (size_t i = 0; i < 10; i++) step(1);
    ping_bystander();
    for (size_t i = 0; i < COUNT_OF(shell.callers); i++) hang_up(&shell.callers[i]);
    step(1);
    const struct zk_statistics *held = zk_gateway_statistics(shell.gateway);
    INVARIANT(held->connections == 0 && held->sessions == 0 && held->watches == 0 &&
              held->outstanding == 0 && held->memory_bytes == 0);
    zk_gateway_destroy(shell.gateway, shell.now_ms);
    client_flush(shell.client, shell.now_ms);
    client_destroy(shell.client);
    lone_cell_stop(shell.cell);
    return 0;
}
