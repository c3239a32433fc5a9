#include "tests/fuzz/support/sample.h"

#include "tests/fuzz/support/input.h"

static void add_resumed_session(struct rig *rig)
{
    struct client client = client_greet(rig_master(rig), "user");
    struct request create = {METHOD_CREATE_SESSION, .create_session.nonce = FUZZ_SECRET,
                             .create_session.secret = FUZZ_SECRET};
    cr_assert_eq(client_call(&client, create), PAWL_OK);
    client.header.session = client.result.session;
    struct request resume = {METHOD_RESUME, .resume.secret = FUZZ_SECRET, .resume.tenancy = 1};
    cr_assert_eq(client_call(&client, resume), PAWL_OK);
}

static void fill(struct rig *rig)
{
    struct client holder = client_with_session(rig);
    struct client waiter = client_with_session(rig);
    uint32_t flags = PAWL_READ | PAWL_WRITE | PAWL_CREATE | PAWL_DIRECTORY;
    struct credential login = {TEXT("digest"), TEXT("a:1")};
    struct acl_entry list[] = {{PAWL_MAY_ALL, TEXT("auth")},
                               {PAWL_MAY_READ, TEXT("ip"), TEXT("10.0.0.0/8")}};
    const struct request requests[] = {
        {METHOD_SET_ACL, .path = TEXT("/"), .set_acl.names = {TEXT("everyone"), TEXT("everyone")}},
        {METHOD_OPEN, .handle = 1, .path = TEXT("/a"), .flags = flags, .open.lock_delay_ms = 100},
        {METHOD_ACQUIRE, .handle = 1, .flags = PAWL_PUBLISH, .contents = bytes_of("x", 1)},
        {METHOD_OPEN, .handle = 2, .path = TEXT("/c"), .flags = flags, .lifetime = PAWL_EPHEMERAL},
        {METHOD_ACQUIRE, .handle = 2, .acquire.mode = PAWL_SHARED, .acquire.limit = 2},
        {METHOD_CREATE, .path = TEXT("/a/"), .flags = PAWL_SEQUENTIAL,
         .lifetime = PAWL_WITH_SESSION},
        {METHOD_SET, .path = TEXT("/pawl/acl/team"), .flags = PAWL_CREATE,
         .contents = bytes_of("user\n", 5)},
        {METHOD_SET_ACL, .path = TEXT("/c"), .set_acl.names.read = TEXT("team")},
        {METHOD_EDIT_ACLS, .path = TEXT("/c"), .edit_acls.edit = ACL_EDIT_GRANT,
         .edit_acls.names.read = TEXT("user")},
        {METHOD_SET_QUOTA, .principal = TEXT("user"), .set_quota.quota.nodes = 9},
        {METHOD_IDENTIFY, .identify.credentials = {&login, 1}},
        {METHOD_CREATE, .path = TEXT("/d"),
         .flags = PAWL_SEQUENTIAL | PAWL_TEN_DIGITS | PAWL_NULL_CONTENTS, .lifetime = PAWL_WITH_TTL,
         .create = {30000, {list, COUNT_OF(list)}}},
        {METHOD_CREATE, .path = TEXT("/e"), .flags = PAWL_SEQUENTIAL, .lifetime = PAWL_CONTAINER},
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        cr_assert_eq(client_call(&holder, requests[i]), PAWL_OK);
        cr_assert_eq(client_call(&waiter, requests[i]), PAWL_OK);
    }
    add_resumed_session(rig);
    rig_run(rig, 600);
    client_fill(&holder, 2, 4);
    rig_run(rig, 50);
}

struct bytes sample_records(uint32_t founders)
{
    static struct buffer samples[RIG_NODES + 1];
    struct buffer *sample = &samples[founders];
    if (sample->size == 0) {
        struct rig *rig = rig_start(founders);
        fill(rig);
        buffer_append(sample, rig->nodes[1].disk.data, rig->nodes[1].disk.size);
        rig_destroy(rig);
    }
    return buffer_bytes(sample);
}

struct rig *sample_rig(struct bytes records)
{
    struct rig *rig = rig_create(0);
    buffer_append(&rig->nodes[1].disk, records.data, records.size);
    return rig;
}

void take_changed_records(struct bytes *input, struct bytes records, struct buffer *changed)
{
    size_t untouched = take_byte(input);
    struct record record;
    while (record_list_next(&records, &record)) {
        if (untouched-- > 0) {
            record_list_put(changed, record.key, record.value);
            continue;
        }
        struct buffer parts[2] = {0};
        buffer_append(&parts[0], record.key.data, record.key.size);
        buffer_append(&parts[1], record.value.data, record.value.size);
        uint8_t choice = take_byte(input);
        for (size_t i = 0; i <= choice % 4U; i++) take_damage(input, &parts[choice < 208], 0);
        if (choice < 240)
            record_list_put(changed, buffer_bytes(&parts[0]), buffer_bytes(&parts[1]));
        for (size_t i = 0; i < 2; i++) buffer_free(&parts[i]);
        untouched = input->size > 0 ? take_byte(input) : SIZE_MAX;
    }
}
