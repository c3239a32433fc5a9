/* At cell version 1 the state machine must answer and store exactly as the first release did. */
#include "tests/unit/handles/fixture.h"

#include "common/base/hash.h"
#include "common/wire/methods.h"

#include <inttypes.h>

#define STEPS 6000
#define ACTORS 3
/* What the steps below gave when they were built against the first release, commit 4b811ca. If it
 * differs, mend the code. */
#define DIGEST_OF_THE_RELEASE 0xe8c64016f6312dcdU

TestSuite(version_1, .timeout = 120);

/* Each draw is a statement of its own, so that every compiler makes them in one order. */
struct draws {
    uint32_t method, handle, path, flags, lifetime, contents, type, other_path;
};

static uint32_t draw(uint64_t *random)
{
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*random >> 33);
}

static struct text path_of(uint32_t number)
{
    static const char *const paths[] = {
        "/a", "/a", "/a/b", "/a/b/c", "/a-b", "/f", "/f/g/h", "/pawl/acl/admin/x", "/"};
    return text_of(paths[number % COUNT_OF(paths)]);
}

static struct request request_of(const struct draws *draws, uint64_t *last_handle,
                                 struct operation operations[2])
{
    static const uint8_t source[600] = "the quick brown fox";
    struct bytes contents = bytes_of(source, draws->contents % 8 == 0 ? 600 : draws->contents % 4);
    struct text path = path_of(draws->path);
    uint64_t handle = *last_handle > 1 ? *last_handle - draws->handle % 2 : 1;
    /* Now and then a flag, a lifetime or an operation is one that the release does not know. */
    bool is_odd = draws->handle % 16 == 0;
    uint32_t odd_flag = is_odd ? 1U << (18 + draws->type % 5) : 0;
    uint32_t flags = draws->flags & (PAWL_DIRECTORY | PAWL_PARENTS);
    enum pawl_lifetime lifetime = draws->lifetime % (draws->handle % 16 == 1 ? 5 : 3);
    switch (draws->method % 10) {
    case 0:
        return (struct request){METHOD_OPEN,          .handle = ++*last_handle,
                                .path = path,         .flags = LOCKING | flags | odd_flag,
                                .lifetime = lifetime, .open.lock_delay_ms = draws->type % 8 == 0};
    case 1:
        return (struct request){METHOD_CLOSE, .handle = handle};
    case 2:
        return (struct request){METHOD_ACQUIRE, .handle = handle, .contents = contents,
                                .flags = draws->flags & (PAWL_TRY | PAWL_PUBLISH)};
    case 3:
        return (struct request){METHOD_RELEASE, .handle = handle};
    case 4:
        if (lifetime == PAWL_WITH_SESSION) flags |= draws->flags & PAWL_SEQUENTIAL;
        return (struct request){METHOD_CREATE, .path = path, .flags = flags | odd_flag,
                                .lifetime = lifetime, .contents = contents};
    case 5:
        return (struct request){METHOD_SET, .path = path, .contents = contents,
                                .flags = (draws->flags & (PAWL_CREATE | PAWL_PARENTS)) | odd_flag};
    case 6:
        return (struct request){METHOD_DELETE, .path = path, .flags = odd_flag};
    case 7:
        if (draws->type % 4 != 0) return (struct request){METHOD_DELETE, .handle = handle};
        return (struct request){METHOD_SET_ACL, .path = path,
                                .set_acl.names.write =
                                    text_of(draws->contents % 8 == 0 ? "admin" : "everyone")};
    default:
        operations[0] =
            (struct operation){PAWL_DO_CREATE, path, flags | odd_flag, lifetime, contents};
        operations[1] = (struct operation){draws->type % (draws->handle % 16 == 2 ? 12 : 4),
                                           path_of(draws->other_path)};
        return (struct request){METHOD_TRANSACT, .transact.then = {operations, 2}};
    }
}

static void add_records(struct buffer *out)
{
    fixture_save(cell);
    for (size_t i = 0; i < cell->record_count; i++) {
        buffer_append_u64(out, hash_checksum(buffer_bytes(&cell->records[i].key)));
        buffer_append_u64(out, hash_checksum(buffer_bytes(&cell->records[i].value)));
    }
}

Test(version_1, every_answer_refusal_and_record_is_that_of_the_first_release)
{
    cell_start();
    fixture_set_version(cell, CELL_VERSION_1);
    uint64_t random = 1, sessions[ACTORS] = {ADMIN, ALICE, BOB}, last_handles[ACTORS] = {0};
    uint64_t next_session = BOB + 1;
    struct buffer out = {0};
    for (int step = 1; step <= STEPS; step++) {
        size_t actor = draw(&random) % ACTORS;
        uint32_t numbers[sizeof(struct draws) / sizeof(uint32_t)];
        for (size_t i = 0; i < COUNT_OF(numbers); i++) numbers[i] = draw(&random);
        struct draws draws;
        memcpy(&draws, numbers, sizeof draws);
        struct operation operations[2];
        struct request request = request_of(&draws, &last_handles[actor], operations);
        if (ask(cell, sessions[actor], request) == PAWL_OK)
            result_write(&out, 0, request.method, &cell->result);
        else
            failure_write(&out, 0, &cell->refusal.failure);
        if (step % 100 == 0) add_records(&out);
        if (step % 40 != 0 || sessions[actor] == ADMIN) continue;
        handles_end_session(cell->handles, sessions[actor], true);
        while (!handles_sweep(cell->handles, sessions[actor], 2, cell->time_ms))
            buffer_append_u64(&out, handles_revision(cell->handles));
        sessions[actor] = next_session++;
        last_handles[actor] = 0;
    }
    uint64_t digest = hash_checksum(buffer_bytes(&out));
    cr_assert_eq(digest, DIGEST_OF_THE_RELEASE, "the digest is 0x%" PRIx64, digest);
    buffer_free(&out);
    cell_stop();
}
