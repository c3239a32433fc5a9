#include "tests/fuzz/support/zookeeper_requests.h"

#include "gateways/zookeeper/wire/jute.h"
#include "gateways/zookeeper/wire/protocol.h"
#include "tests/fuzz/support/input.h"

#define PICK(input, array) take_text(input, array, COUNT_OF(array))
#define LONG_TEXT_BYTES 5000

/* A letter for each field: path, data, ACL, int, version, long, bool, identity, paths, multi. */
static const struct {
    int32_t opcode;
    const char *fields;
} layouts[] = {
    {ZK_CREATE, "pdai"},
    {ZK_DELETE, "pv"},
    {ZK_SET_DATA, "pdv"},
    {ZK_CHECK, "pv"},
    {ZK_CREATE_2, "pdai"},
    {ZK_CREATE_CONTAINER, "pdai"},
    {ZK_CREATE_TTL, "pdail"},
    {ZK_GET_DATA, "pb"},
    {ZK_GET_CHILDREN, "pb"},
    {ZK_EXISTS, "pb"},
    {ZK_GET_CHILDREN_2, "pb"},
    {ZK_GET_ACL, "p"},
    {ZK_SET_ACL, "pav"},
    {ZK_SYNC, "p"},
    {ZK_PING, ""},
    {ZK_RECONFIG, "dddl"},
    {ZK_CHECK_WATCHES, "pi"},
    {ZK_REMOVE_WATCHES, "pi"},
    {ZK_AUTH, "iI"},
    {ZK_SET_WATCHES, "lPPP"},
    {ZK_SASL, "d"},
    {ZK_GET_EPHEMERALS, "p"},
    {ZK_GET_ALL_CHILDREN_NUMBER, "p"},
    {ZK_SET_WATCHES_2, "lPPPPP"},
    {ZK_ADD_WATCH, "pi"},
    {ZK_WHO_AM_I, ""},
    {ZK_CLOSE_SESSION, ""},
    {INT32_MAX, ""},
    {ZK_MULTI, "M"},
    {ZK_MULTI_READ, "M"},
};

#define MULTI_LAYOUTS 2

/* clang-format off */
static const char *const paths[] = {
    "/a", "/a", "/a/b", "/", "/c", "/a/", "/a/0000000000", "/a/b/c", "", "a", "/a/..", "/\xc2\x80",
    "/zookeeper", "/zookeeper/config", "/zookeeper/quota", "//"};
static const char *const schemes[] = {"world", "digest", "ip", "auth", "x509", "sasl"};
static const char *const ids[] = {
    "anyone", "ann:secret", "ann:7RJfAeIvrl4zdj6sS2fXrQHDvHM=", "10.0.0.1", "10.0.0.0/8", "::1/64",
    "CN=cat", ""};
/* clang-format on */

static struct bytes take_text(struct bytes *input, const char *const *usual, size_t count)
{
    static uint8_t long_text[LONG_TEXT_BYTES];
    uint8_t choice = take_byte(input);
    if (choice < 232) return text_bytes(text_of(usual[choice % count]));
    if (choice < 252) return take_raw(input);
    memset(long_text, 'x', sizeof long_text);
    long_text[0] = '/';
    return bytes_of(long_text, take_byte(input) * sizeof long_text / UINT8_MAX);
}

static void take_data(struct bytes *input, struct buffer *out)
{
    static const uint8_t bulk[ZK_MAX_FRAME];
    uint8_t choice = take_byte(input);
    if (choice == UINT8_MAX)
        jute_write_bytes(out, bytes_of(bulk, sizeof bulk - take_byte(input)));
    else if (choice % 4 == 1)
        jute_write_null(out);
    else
        jute_write_bytes(out, take_word(input));
}

static void take_identity(struct bytes *input, struct buffer *out)
{
    jute_write_bytes(out, PICK(input, schemes));
    jute_write_bytes(out, PICK(input, ids));
}

/* Zeros make the list that allows everything. */
static void take_acl(struct bytes *input, struct buffer *out)
{
    int32_t count = (take_byte(input) + 1) % 4;
    jute_write_int(out, count);
    for (int32_t i = 0; i < count; i++) {
        jute_write_int(out, take_byte(input) ^ 31);
        take_identity(input, out);
    }
}

static void take_paths(struct bytes *input, struct buffer *out)
{
    int32_t count = take_byte(input) % 4;
    jute_write_int(out, count);
    for (int32_t i = 0; i < count; i++) jute_write_bytes(out, PICK(input, paths));
}

static void take_fields(struct bytes *input, struct buffer *out, const char *fields);

static void take_multi(struct bytes *input, struct buffer *out)
{
    for (int left = take_byte(input) % 5; left >= 0; left--) {
        size_t kind = left > 0 ? take_byte(input) % (COUNT_OF(layouts) - MULTI_LAYOUTS) : 0;
        jute_write_int(out, left > 0 ? layouts[kind].opcode : -1);
        jute_write_bool(out, left == 0);
        jute_write_int(out, -1);
        if (left > 0) take_fields(input, out, layouts[kind].fields);
    }
}

static void take_fields(struct bytes *input, struct buffer *out, const char *fields)
{
    for (const char *field = fields; *field != '\0'; field++) {
        if (*field == 'p') jute_write_bytes(out, PICK(input, paths));
        if (*field == 'd') take_data(input, out);
        if (*field == 'a') take_acl(input, out);
        if (*field == 'i') jute_write_int(out, (int32_t)take_number(input));
        if (*field == 'v') jute_write_int(out, (int32_t)(take_number(input) - 1));
        if (*field == 'l') jute_write_long(out, (int64_t)take_number(input));
        if (*field == 'b') jute_write_bool(out, take_byte(input) % 2 == 1);
        if (*field == 'I') take_identity(input, out);
        if (*field == 'P') take_paths(input, out);
        if (*field == 'M') take_multi(input, out);
    }
}

void take_zookeeper_request(struct bytes *input, struct buffer *out)
{
    size_t kind = take_byte(input) % COUNT_OF(layouts);
    jute_write_int(out, layouts[kind].opcode);
    take_fields(input, out, layouts[kind].fields);
}
