/* Clients' frames, into a live replica. Whatever they say, it must go on running, and must start
 * again from what it stored. */
#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/sample.h"

static struct client connect_as(struct rig *rig, const char *principal, uint8_t nonce,
                                struct bytes secret)
{
    struct client client = client_greet(rig_master(rig), principal);
    const uint8_t nonce_bytes[NONCE_SIZE] = {nonce};
    struct request create = {
        METHOD_CREATE_SESSION, .create_session.nonce = bytes_of(nonce_bytes, NONCE_SIZE),
        .create_session.lease_ms = PAWL_MIN_LEASE_MS, .create_session.secret = secret};
    cr_assert_eq(client_call(&client, create), PAWL_OK);
    client.header.session = client.result.session;
    return client;
}

static void send_request(struct bytes *input, struct client *client, bool in_sequence)
{
    enum method method = take_byte(input) % METHOD_COUNT;
    struct request request = take_request(input, &client->rig->decoder, method);
    if (in_sequence) {
        request.session = client->header.session;
        request.epoch = client->header.epoch;
        request.number = client->header.number += methods[method].class == CLASS_CHANGE;
    }
    client_send(client, request);
}

/* A resume that works, so that the changes after it are in sequence. */
static void resume(struct bytes *input, struct client *client)
{
    client_send(client,
                (struct request){METHOD_RESUME, .session = client->header.session,
                                 .epoch = client->header.epoch, .resume.secret = FUZZ_SECRET,
                                 .resume.tenancy = input->size + 1});
    client->header.number += WINDOW_REQUESTS;
}

static void act(struct bytes *input, struct rig *rig, struct client *client)
{
    uint8_t choice = take_byte(input);
    struct buffer *wire = &client->end->other->input;
    size_t start = wire->size;
    if (choice < 208) {
        send_request(input, client, choice < 176);
        if (choice >= 192) take_damage(input, wire, start);
    } else if (choice < 212) {
        resume(input, client);
    } else if (choice < 224) {
        client_send_bytes(client, take_raw(input));
    } else if (choice < 240) {
        for (size_t i = 0; i <= choice % 16U; i++, rig->now_ms += 150) rig_step(rig);
    } else if (choice < 248) {
        client->end->deaf = !client->end->deaf;
    } else {
        client->end->closed = true;
        struct identity identity = {.name = "user", .issued_us = 1};
        client->end = client_open(&rig->nodes[1], identity).end;
    }
    rig_run(rig, choice % 4);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size);
    struct rig *rig = rig_start(1);
    struct node *node = &rig->nodes[1];
    struct client clients[] = {connect_as(rig, "admin", 1, (struct bytes){0}),
                               connect_as(rig, "user", 2, (struct bytes){0}),
                               connect_as(rig, "admin", 3, FUZZ_SECRET)};
    while (input.size > 0) {
        act(&input, rig, &clients[take_byte(&input) % COUNT_OF(clients)]);
        cr_assert_null(node->stopped);
    }
    rig_run(rig, 5);
    rig->now_ms += 600;
    rig_run(rig, 3);
    cr_assert_null(node->stopped);
    node_crash(node);
    cr_assert_null(node_start(node));
    rig_destroy(rig);
    return 0;
}
