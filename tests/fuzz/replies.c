/* A replica's replies and notices, into a client core that is kept busy. Whatever they say, it must
 * not crash, must send only sound requests, and must end each call exactly once. */
#include "client/core/client.h"
#include "common/base/invariant.h"
#include "tests/fuzz/support/input.h"

#include <bsd/sys/queue.h>
#include <stdlib.h>

enum {
    CELL = 7,
    SESSION = 1,
    LEASE_MS = 3000,
    REMEMBERED = 32
};

struct wire {
    struct client_link *link; /* NULL once closed. */
    bool connected;
    SLIST_ENTRY(wire) next;
};

struct asked {
    struct wire *wire;
    uint32_t id;
    enum method method;
};

static struct shell {
    struct client *client;
    struct client_session *session;
    struct client_handle *handles[2];
    struct client_watch *watch;
    uint64_t now_ms;
    size_t open_calls;
    SLIST_HEAD(, wire) wires;
    struct asked asked[REMEMBERED]; /* Unanswered, the oldest first. */
    size_t asked_count;
    struct decoder arena;
} shell;

static void *on_dial(void *context, struct client_link *link, const char *address)
{
    (void)context;
    (void)address;
    struct wire *wire = memory_zeroed(sizeof *wire);
    wire->link = link;
    SLIST_INSERT_HEAD(&shell.wires, wire, next);
    return wire;
}

static size_t on_send(void *context, void *wire, struct bytes bytes)
{
    (void)context;
    struct rpc_message message;
    for (; bytes.size > 0; bytes = bytes_after(bytes, message.frame.size)) {
        struct request request;
        INVARIANT(rpc_read(&shell.arena, &(struct frame_scanner){0}, bytes, bytes.size, &message) ==
                  FRAME_COMPLETE);
        INVARIANT(request_read(&shell.arena, &message, &request) == PAWL_OK);
        if (shell.asked_count < REMEMBERED)
            shell.asked[shell.asked_count++] = (struct asked){wire, message.id, request.method};
    }
    return 0;
}

static void on_close(void *context, void *wire)
{
    (void)context;
    ((struct wire *)wire)->link = NULL;
}

static void on_complete(void *context, void *call, const struct client_outcome *outcome)
{
    (void)context;
    (void)call;
    INVARIANT(shell.open_calls-- > 0);
    free(text_copy(outcome->failure.message));
    for (size_t i = 0; i < outcome->changes.count; i++)
        free(text_copy(outcome->changes.items[i].path));
}

static void on_event(void *context, const struct client_event *event)
{
    (void)context;
    free(text_copy(event->path));
}

static void on_changes(void *context, void *watch, const struct notice *notice)
{
    (void)context;
    (void)watch;
    for (size_t i = 0; i < notice->changes.count; i++)
        free(text_copy(notice->changes.items[i].path));
}

static void ignore(void *context, void *subject)
{
    (void)context;
    (void)subject;
}

static struct client_ticket ticket(uint64_t timeout_ms)
{
    shell.open_calls++;
    return (struct client_ticket){&shell, timeout_ms != 0 ? shell.now_ms + timeout_ms : 0};
}

static void flush(void)
{
    client_flush(shell.client, shell.now_ms);
    struct wire *wire = NULL;
    SLIST_FOREACH(wire, &shell.wires, next)
    {
        if (wire->link == NULL || wire->connected) continue;
        wire->connected = true;
        client_on_connected(shell.client, wire->link, 1, shell.now_ms);
    }
    client_flush(shell.client, shell.now_ms);
}

static struct result usual_result(enum method method)
{
    static struct member_entry members[] = {{1, {"a:1", 3}, true}};
    if (methods[method].class == CLASS_CALL)
        return (struct result){.view = {PROTOCOL_VERSION, CELL, CELL, 1, 1, 1, {members, 1}}};
    return (struct result){.revision = 1,
                           .path = TEXT("/a"),
                           .session = SESSION,
                           .epoch = 1,
                           .lease_ms = LEASE_MS,
                           .cacheable = true};
}

static struct wire *write_reply(struct bytes *input, uint8_t choice, struct buffer *out)
{
    if (shell.asked_count == 0) return NULL;
    size_t index = choice % 4 == 3 ? take_byte(input) % shell.asked_count : 0;
    struct asked asked = shell.asked[index];
    memmove(&shell.asked[index], &shell.asked[index + 1],
            (--shell.asked_count - index) * sizeof asked);
    if (choice >= 112) {
        struct failure failure;
        take_value(input, &shell.arena, &failure_schema, &failure);
        failure.status = take_byte(input) % 80;
        failure_write(out, asked.id, &failure);
    } else {
        struct result result = usual_result(asked.method);
        if (choice >= 64)
            take_value(input, &shell.arena, &method_schemas[asked.method].result, &result);
        result_write(out, asked.id, asked.method, &result);
    }
    return asked.wire;
}

static void write_notice(struct bytes *input, struct buffer *out)
{
    struct change_entry changes[2];
    struct text paths[1];
    struct notice notice = {take_byte(input) % NOTICE_COUNT, SESSION};
    notice.handle = notice.watch = take_number(input);
    notice.number = notice.invalidation = take_number(input);
    notice.token = notice.revision = take_number(input);
    notice.status = (enum pawl_status)take_number(input);
    notice.sequencer = paths[0] = bytes_text(take_word(input));
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        changes[i] = (struct change_entry){take_number(input), .path = paths[0]};
        changes[i].type = (enum pawl_change_type)take_number(input);
    }
    notice.changes.items = changes;
    notice.changes.count = take_byte(input) % (COUNT_OF(changes) + 1);
    notice.paths.items = paths;
    notice.paths.count = take_byte(input) % (COUNT_OF(paths) + 1);
    notice_write(out, &notice);
}

static void speak(struct bytes *input, uint8_t choice)
{
    struct buffer out = {0};
    struct wire *wire = choice < 144 ? write_reply(input, choice, &out) : NULL;
    if (choice >= 144) {
        write_notice(input, &out);
        SLIST_FOREACH(wire, &shell.wires, next)
        if (wire->link != NULL && wire->connected) break;
    }
    if (choice % 16 == 15) take_damage(input, &out, 0);
    if (wire != NULL && wire->link != NULL)
        client_on_input(shell.client, wire->link, buffer_bytes(&out), shell.now_ms);
    buffer_free(&out);
}

static void call(struct bytes *input)
{
    static const enum method on_handles[] = {METHOD_GET,     METHOD_STAT,    METHOD_LIST,
                                             METHOD_ACQUIRE, METHOD_RELEASE, METHOD_SET};
    static const enum method on_the_cell[] = {METHOD_STATUS, METHOD_VERIFY, METHOD_BACKUP,
                                              METHOD_HANDOVER};
    uint8_t choice = take_byte(input);
    uint64_t timeout_ms = (uint64_t)(take_byte(input) % 4) * 500;
    struct client_handle *handle = shell.handles[choice % 2];
    struct client_event event;
    if (choice < 160) {
        struct request request = {on_handles[choice / 2 % COUNT_OF(on_handles)]};
        client_submit(shell.session, handle, &request, ticket(timeout_ms), shell.now_ms);
    } else if (choice < 192) {
        struct request request = {on_the_cell[choice % COUNT_OF(on_the_cell)]};
        client_operate(shell.client, &request, ticket(timeout_ms), shell.now_ms);
    } else if (choice < 208) {
        client_watch_next(shell.watch, false, ticket(0), shell.now_ms);
    } else if (choice < 216) {
        struct request request = {choice % 2 == 0 ? METHOD_READ : METHOD_IDENTIFY};
        client_submit(shell.session, NULL, &request, ticket(timeout_ms), shell.now_ms);
    } else if (choice < 224) {
        client_session_renew(shell.session, shell.now_ms);
    } else {
        while (client_handle_next_event(handle, &event)) on_event(NULL, &event);
    }
}

static void start(uint8_t choice)
{
    shell = (struct shell){.now_ms = 1000000};
    decoder_init(&shell.arena);
    shell.client = client_create(
        &(struct client_settings){.effects = {NULL, on_dial, on_send, on_close, on_complete, ignore,
                                              on_event, ignore, on_changes, ignore},
                                  .lineage = CELL,
                                  .addresses = (const char *const[]){"a:1"},
                                  .address_count = 1,
                                  .seed = {1, 2}});
    struct session_settings terms = {&shell, LEASE_MS, LEASE_MS,
                                     .renews_on_request = choice % 2 == 1};
    if (choice >= 128) terms.secret = FUZZ_SECRET;
    if (choice >= 192) terms.resume = SESSION;
    shell.session = client_session_open(shell.client, &terms, ticket(0), shell.now_ms);
    for (size_t i = 0; i < COUNT_OF(shell.handles); i++) {
        struct request open = {METHOD_OPEN, .path = TEXT("/a"),
                               .flags = PAWL_READ | PAWL_WRITE | (i == 0 ? PAWL_CACHE : 0)};
        struct handle_settings settings = {&shell, i == 0 ? 0 : 0x7fc0};
        shell.handles[i] =
            client_handle_open(shell.session, &open, &settings, ticket(0), shell.now_ms);
    }
    shell.watch =
        client_watch_open(shell.session, &(struct request){METHOD_WATCH, .path = TEXT("/a")},
                          ticket(0), shell.now_ms);
    client_watch_open_in_order(
        shell.session, &(struct request){METHOD_WATCH, .path = TEXT("/a"), .flags = PAWL_IN_ORDER},
        &shell, ticket(0), shell.now_ms);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size);
    uint8_t manner = take_byte(&input);
    start(manner);
    while (input.size > 0) {
        flush();
        uint8_t choice = take_byte(&input);
        if (choice < 184)
            speak(&input, choice);
        else if (choice < 240)
            call(&input);
        else
            shell.now_ms += (uint64_t)1 << choice % 14;
    }
    if (manner % 4 >= 2)
        client_session_abandon(shell.session, shell.now_ms);
    else
        client_session_close(shell.session, ticket(0), shell.now_ms);
    flush();
    client_destroy(shell.client);
    INVARIANT(shell.open_calls == 0);
    while (!SLIST_EMPTY(&shell.wires)) {
        struct wire *wire = SLIST_FIRST(&shell.wires);
        SLIST_REMOVE_HEAD(&shell.wires, next);
        free(wire);
    }
    decoder_free(&shell.arena);
    return 0;
}
