#include "common/wire/rpc.h"

#include "common/wire/plain.h"

static bool read_id(const msgpack_object *object, uint32_t *id)
{
    if (object->type != MSGPACK_OBJECT_POSITIVE_INTEGER || object->via.u64 > UINT32_MAX)
        return false;
    *id = (uint32_t)object->via.u64;
    return true;
}

static bool read_call(const msgpack_object *method, struct rpc_message *message)
{
    if (method[0].type != MSGPACK_OBJECT_STR || method[1].type != MSGPACK_OBJECT_ARRAY)
        return false;
    message->method = (struct text){method->via.str.ptr, method->via.str.size};
    message->body = method[1];
    return true;
}

static bool read_envelope(const msgpack_object *object, struct rpc_message *message)
{
    if (object->type != MSGPACK_OBJECT_ARRAY || object->via.array.size < 3) return false;
    const msgpack_object *parts = object->via.array.ptr;
    size_t count = object->via.array.size;
    uint32_t type = 0;
    if (!read_id(&parts[0], &type) || type > RPC_NOTIFICATION) return false;
    message->type = type;
    if (type == RPC_NOTIFICATION) return count == 3 && read_call(&parts[1], message);
    if (count != 4 || !read_id(&parts[1], &message->id)) return false;
    if (type == RPC_REQUEST) return read_call(&parts[2], message);
    message->failed = parts[2].type != MSGPACK_OBJECT_NIL;
    message->body = parts[message->failed ? 2 : 3];
    return true;
}

enum frame_state rpc_read(struct decoder *decoder, struct frame_scanner *scanner,
                          struct bytes input, size_t max_size, struct rpc_message *message)
{
    msgpack_object object;
    size_t size = scanner->visited == 0 ? plain_unpack(decoder, input, &object) : 0;
    if (size == 0 || size > max_size) {
        enum frame_state state = frame_scan(scanner, input, max_size, &size);
        if (state != FRAME_COMPLETE) return state;
        if (!decoder_unpack(decoder, bytes_of(input.data, size), &object)) return FRAME_MALFORMED;
    }
    *message = (struct rpc_message){.frame = bytes_of(input.data, size)};
    return read_envelope(&object, message) ? FRAME_COMPLETE : FRAME_MALFORMED;
}

static void write_call(struct buffer *out, struct text method, const struct schema *schema,
                       const void *parameters)
{
    codec_encode(out, &text_schema, &method);
    codec_encode(out, schema, parameters);
}

static void write_start(struct buffer *out, enum rpc_type type, uint32_t id)
{
    msgpack_packer packer = codec_packer(out);
    msgpack_pack_array(&packer, type == RPC_NOTIFICATION ? 3 : 4);
    msgpack_pack_uint32(&packer, type);
    if (type != RPC_NOTIFICATION) msgpack_pack_uint32(&packer, id);
}

void rpc_write_request(struct buffer *out, uint32_t id, struct text method,
                       const struct schema *schema, const void *parameters)
{
    write_start(out, RPC_REQUEST, id);
    write_call(out, method, schema, parameters);
}

void rpc_write_notification(struct buffer *out, struct text method, const struct schema *schema,
                            const void *parameters)
{
    write_start(out, RPC_NOTIFICATION, 0);
    write_call(out, method, schema, parameters);
}

void rpc_write_response_start(struct buffer *out, uint32_t id)
{
    write_start(out, RPC_RESPONSE, id);
}

void rpc_write_outcome(struct buffer *out, bool failed, const struct schema *schema,
                       const void *body)
{
    msgpack_packer packer = codec_packer(out);
    if (!failed) msgpack_pack_nil(&packer);
    codec_encode(out, schema, body);
    if (failed) msgpack_pack_nil(&packer);
}
