/* A caller's bytes, in pieces, into the HTTP gateway's shell and core. The cell never answers, so
 * what is fuzzed is all that reads a request. Whatever the caller says, it must get well-formed
 * answers, reach the core only by right, leave a bystander's request as it was, and be let go. */
#include "common/base/invariant.h"
#include "common/base/memory.h"
#include "gateways/frame/guests.h"
#include "gateways/http/shell/connections.h"
#include "tests/fuzz/support/input.h"

#include <stdlib.h>
#include <sys/param.h>

#define TOKEN "sesame-sesame-sesame"

enum {
    STEP_MS = 20000,
    MAX_STEPS = 2000
};

struct guest {
    void *connection; /* NULL once closed. */
    struct buffer input;
    bool is_paused;
    unsigned status; /* Of the last answer. */
    bool has_succeeded;
};

static struct {
    struct parsers *parsers; /* Kept from one input to the next, as they are between callers. */
    struct client *client;
    struct connections *connections;
    uint64_t now_ms;
} shell;

/* ---- In place of the frame ---- */

size_t guest_send(void *context, void *socket, struct bytes bytes)
{
    (void)context;
    struct guest *guest = socket;
    if (!bytes_start_with(bytes, text_bytes(TEXT("HTTP/1.1 ")))) return 0;
    const uint8_t *end = memmem(bytes.data, bytes.size, "\r\n\r\n", 4);
    INVARIANT(end != NULL);
    guest->status = (unsigned)strtoul((const char *)bytes.data + strlen("HTTP/1.1 "), NULL, 10);
    INVARIANT(guest->status >= 100 && guest->status < 600 && guest->status != 500);
    INVARIANT(guest->status == 100 || memmem(bytes.data, (size_t)(end - bytes.data), "nosniff", 7));
    guest->has_succeeded |= guest->status < 400;
    return 0;
}

void guest_pause(void *context, void *socket, bool paused)
{
    (void)context;
    ((struct guest *)socket)->is_paused = paused;
}

void guest_close(void *context, void *socket, bool gently)
{
    (void)context;
    (void)gently;
    struct guest *guest = socket;
    INVARIANT(guest->connection != NULL);
    guest->connection = NULL;
}

bool guest_has_reached(const struct guest *guest, const char *host)
{
    (void)guest;
    return strcmp(host, "10.0.0.2") == 0;
}

static void *on_dial(void *context, struct client_link *link, const char *address)
{
    (void)context;
    (void)address;
    return link;
}

static void on_link_closed(void *context, void *socket)
{
    (void)context;
    (void)socket;
}

static void on_random(void *context, void *bytes, size_t size)
{
    (void)context;
    memset(bytes, 7, size);
}

static uint64_t on_wall_ms(void *context)
{
    (void)context;
    return shell.now_ms;
}

/* ---- The run ---- */

static void call(struct guest *guest)
{
    struct guest_origin origin = {TEXT("10.0.0.1"), 1};
    guest->connection = connections_accept(shell.connections, guest, &origin, shell.now_ms);
}

static void say(struct guest *guest, struct bytes bytes)
{
    buffer_append(&guest->input, bytes.data, bytes.size);
    if (guest->connection != NULL && !guest->is_paused && guest->input.size > 0)
        buffer_consume(
            &guest->input,
            connections_on_input(guest->connection, buffer_bytes(&guest->input), shell.now_ms));
    connections_flush(shell.connections, shell.now_ms);
    client_flush(shell.client, shell.now_ms);
}

static void serve_bystander(void)
{
    struct guest bystander = {0};
    call(&bystander);
    say(&bystander, text_bytes(TEXT("HEAD /openapi.json HTTP/1.1\r\nHost: localhost\r\n"
                                    "Authorization: Bearer " TOKEN "\r\n\r\n")));
    INVARIANT(bystander.status == 200 && bystander.input.size == 0);
    connections_on_closed(bystander.connection, shell.now_ms);
    buffer_free(&bystander.input);
}

static void start(bool allows_leader_checks)
{
    static struct guard guard = {{TOKEN, "pawl-0=" TOKEN}, {{"pawl.example"}}, 1};
    guard.allows_leader_checks = allows_leader_checks;
    if (shell.parsers == NULL) shell.parsers = parsers_create(2);
    shell.now_ms = 1;
    struct client_settings client = {http_client_effects(), .addresses = (const char *[]){"a:1"},
                                     .address_count = 1, .seed = {1, 2}};
    client.effects.dial = on_dial;
    client.effects.close = on_link_closed;
    shell.client = client_create(&client);
    struct http_settings core = {
        {.random = on_random, .wall_ms = on_wall_ms}, shell.client, TEXT("/web")};
    struct connections_settings settings = {&guard, shell.parsers, core, 2, 1 << 20};
    shell.connections = connections_create(&settings, shell.now_ms);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size);
    uint8_t choice = take_byte(&input);
    size_t piece_size = choice >= 128 ? SIZE_MAX : choice + 1U;
    bool allows_leader_checks = choice % 2 == 0;
    bool has_token = input.size > 0 && memmem(input.data, input.size, TOKEN, strlen(TOKEN)) != NULL;
    start(allows_leader_checks);

    struct guest caller = {0};
    call(&caller);
    for (; input.size > 0 && caller.connection != NULL; input = bytes_after(input, piece_size))
        say(&caller, bytes_of(input.data, MIN(input.size, piece_size)));
    const struct http_statistics *core =
        http_gateway_statistics(connections_core(shell.connections));
    INVARIANT(has_token || allows_leader_checks || core->requests == 0);
    serve_bystander();
    /* A request may ask to wait for an hour. */
    for (int steps = 0; caller.connection != NULL; steps++) {
        INVARIANT(steps < MAX_STEPS);
        shell.now_ms += STEP_MS;
        say(&caller, (struct bytes){0});
    }
    INVARIANT(caller.status != 0 && (has_token || !caller.has_succeeded));
    serve_bystander();
    struct connections_statistics held = connections_statistics(shell.connections);
    INVARIANT(held.connections == 0 && held.memory_bytes == 0);

    buffer_free(&caller.input);
    connections_destroy(shell.connections, shell.now_ms);
    client_flush(shell.client, shell.now_ms);
    client_destroy(shell.client);
    return 0;
}
