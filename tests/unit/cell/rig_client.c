#include "tests/unit/cell/rig.h"

#include <stdio.h>

void client_send_bytes(struct client *client, struct bytes bytes)
{
    buffer_append(&client->end->other->input, bytes.data, bytes.size);
}

void client_send(struct client *client, struct request request)
{
    request_write(&client->end->other->input, 1, &request);
}

enum pawl_status client_receive(struct client *client, enum method method)
{
    struct rig *rig = client->rig;
    struct buffer *input = &client->end->input;
    RIG_UNTIL(rig, input->size > 0);
    rig->reply.size = 0;
    buffer_append(&rig->reply, input->data, input->size);
    decoder_clear(&rig->decoder);
    struct rpc_message message;
    cr_assert_eq(rpc_read(&rig->decoder, &(struct frame_scanner){0}, buffer_bytes(&rig->reply),
                          CLIENT_MAX_FRAME, &message),
                 FRAME_COMPLETE);
    buffer_consume(input, message.frame.size);
    cr_assert(response_read(&rig->decoder, &message, method, &client->result, &client->failure));
    return client->failure.status;
}

enum pawl_status client_call(struct client *client, struct request request)
{
    if (methods[request.method].class != CLASS_CALL) {
        request.session = client->header.session;
        request.epoch = client->header.epoch;
        request.confirmed = client->header.number;
        client->header.number += methods[request.method].class == CLASS_CHANGE;
        request.number = client->header.number;
    }
    client_send(client, request);
    return client_receive(client, request.method);
}

struct client client_greet(struct node *node, const char *principal)
{
    struct identity identity = {.issued_us = 1};
    (void)snprintf(identity.name, sizeof identity.name, "%s", principal);
    struct client client = client_open(node, identity);
    cr_assert_eq(client_call(&client, (struct request){METHOD_HELLO, .hello.version = 1}), PAWL_OK);
    client.header.epoch = client.result.view.epoch;
    return client;
}

struct client client_with_session(struct rig *rig)
{
    struct client client = client_greet(rig_master(rig), "admin");
    uint64_t nonce[] = {rig->now_ms, 0};
    struct request request = {METHOD_CREATE_SESSION,
                              .create_session.nonce = bytes_of(nonce, sizeof nonce),
                              .create_session.lease_ms = PAWL_MAX_LEASE_MS};
    cr_assert_eq(client_call(&client, request), PAWL_OK);
    client.header.session = client.result.session;
    return client;
}

void client_fill(struct client *client, unsigned count, size_t size)
{
    void *contents = memory_zeroed(size);
    for (unsigned i = 0; i < count; i++) {
        char *path = memory_format("/%u", i);
        struct request request = {METHOD_SET, .path = text_of(path), .flags = PAWL_CREATE,
                                  .contents = bytes_of(contents, size)};
        cr_assert_eq(client_call(client, request), PAWL_OK);
        free(path);
    }
    free(contents);
}

void rig_verify(struct rig *rig)
{
    struct client master = client_greet(rig_master(rig), "admin");
    cr_assert_eq(client_call(&master, (struct request){METHOD_VERIFY}), PAWL_OK);
    struct request request = {METHOD_CHECKSUM, .checksum.slot = master.result.position,
                              .checksum.wait_ms = 5000};
    cr_assert_eq(client_call(&master, request), PAWL_OK);
    uint64_t expected = master.result.checksum;
    for (size_t number = 1; number <= RIG_NODES; number++) {
        if (rig->nodes[number].replica == NULL) continue;
        struct client client = client_greet(&rig->nodes[number], "admin");
        cr_assert_eq(client_call(&client, request), PAWL_OK);
        cr_assert_eq(client.result.checksum, expected, "replica %zu differs", number);
    }
}
