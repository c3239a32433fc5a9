/* common/wire/rpc.h: MessagePack-RPC's three envelopes, which clients and peers both use. What is
 * read borrows from the input and the decoder. */
#pragma once

#include "common/wire/codec.h"

enum rpc_type {
    RPC_REQUEST = 0,      /* [0, id, method, parameters] */
    RPC_RESPONSE = 1,     /* [1, id, error or nil, result or nil] */
    RPC_NOTIFICATION = 2, /* [2, method, parameters] */
};

struct rpc_message {
    enum rpc_type type;
    uint32_t id;
    struct text method;
    bool failed;         /* A response whose body is the error. */
    msgpack_object body; /* Parameters, result or error: give it to decoder_convert. */
    struct bytes frame;  /* The whole message; the next one starts after it. */
};

/* Reads the message at the start of `input`, as frame_scan does. */
enum frame_state rpc_read(struct decoder *decoder, struct frame_scanner *scanner,
                          struct bytes input, size_t max_size, struct rpc_message *message);

void rpc_write_request(struct buffer *out, uint32_t id, struct text method,
                       const struct schema *schema, const void *parameters);
void rpc_write_notification(struct buffer *out, struct text method, const struct schema *schema,
                            const void *parameters);
/* A response is its start and then an outcome. They are apart so that an outcome can be kept, and
 * sent again under another id. */
void rpc_write_response_start(struct buffer *out, uint32_t id);
void rpc_write_outcome(struct buffer *out, bool failed, const struct schema *schema,
                       const void *body);
