/* Three replicas take the same random changes. The first never restarts and keeps all its history.
 * The second keeps little, and is saved and loaded at random. The third is saved after each step,
 * so its records show which nodes that step altered. */
#include "tests/unit/handles/fixture.h"

#include "common/api/methods.h"
#include "common/api/path.h"
#include "common/base/hash.h"
#include "common/wire/methods.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define SEEDS 6
#define STEPS 2000
#define REPLICAS 3
#define LIVE_SESSIONS 4
#define REMEMBERED 64
#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            cr_assert_fail("%s: seed %d, step %d", #condition, run->seed, run->step);              \
    } while (0)

TestSuite(random, .timeout = 120);

struct run {
    int seed;
    int step;
    uint64_t random;
    struct fixture *replicas[REPLICAS];
    uint64_t sessions[LIVE_SESSIONS];
    uint64_t last_handles[LIVE_SESSIONS];
    uint64_t closed_handles[LIVE_SESSIONS];
    bool ended[LIVE_SESSIONS];
    uint64_t next_session;
    struct buffer sequencer;
    struct buffer write_set; /* This step's: paths, each between newlines. */
    bool writes_everything;
    struct {
        uint64_t revision;
        uint64_t digest;
    } past[REMEMBERED];
    size_t grants;
    size_t altered_nodes;
    size_t past_reads;
    size_t lapses;
    size_t lists;
};

static uint32_t below(struct run *run, uint32_t bound)
{
    run->random = run->random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(run->random >> 33) % bound;
}

static uint32_t sometimes(struct run *run, uint32_t one_in, uint32_t flag)
{
    return below(run, one_in) == 0 ? flag : 0;
}

static struct text any_path(struct run *run)
{
    static const char *const paths[] = {"/a", "/a", "/a/b", "/a/b/c", "/a-b", "/a/c", "/l", "/l"};
    return text_of(paths[below(run, COUNT_OF(paths))]);
}

static struct bytes any_contents(struct run *run)
{
    static const char source[1000] = "the quick brown fox jumps over the lazy dog";
    return bytes_of(source + below(run, 30), below(run, 5) == 0 ? 600 : below(run, 4));
}

static acl_entry_array any_list(struct run *run)
{
    static struct acl_entry entries[] = {
        {PAWL_MAY_READ | PAWL_MAY_ADMINISTER, WIRE_NAME("ip"), WIRE_NAME("10.0.0.0/8")},
        {PAWL_MAY_ALL, WIRE_NAME("auth")},
        {PAWL_MAY_ALL, WIRE_NAME("digest"), WIRE_NAME("key:hash")},
        {PAWL_MAY_ALL - PAWL_MAY_READ, WIRE_NAME("world"), WIRE_NAME("anyone")},
        {PAWL_MAY_ALL, WIRE_NAME("world"), WIRE_NAME("anyone")},
    };
    if (below(run, 2) == 0) return (acl_entry_array){&entries[4], 1};
    return (acl_entry_array){&entries[below(run, 4)], 2};
}

static struct operation any_creation(struct run *run, struct operation operation)
{
    operation.lifetime = below(run, 5);
    if (operation.lifetime == PAWL_WITH_TTL) operation.ttl_ms = 1 + below(run, 5000);
    if (below(run, 3) == 0) operation.acl_list = any_list(run);
    operation.flags |= PAWL_PARENTS;
    if (operation.lifetime == PAWL_WITH_TTL && below(run, 2) == 0)
        operation.flags |= PAWL_SEQUENTIAL | PAWL_TEN_DIGITS;
    else if (operation.lifetime == PAWL_WITH_SESSION)
        operation.flags |= sometimes(run, 4, PAWL_SEQUENTIAL | sometimes(run, 2, PAWL_TEN_DIGITS));
    else
        operation.flags |= sometimes(run, 2, PAWL_DIRECTORY);
    return operation;
}

static struct operation any_operation(struct run *run)
{
    struct operation operation = {
        below(run, 8) == 0 ? PAWL_DO_RESTRICT + below(run, 3) : below(run, 4), any_path(run)};
    if (operation.type == PAWL_DO_CREATE || operation.type == PAWL_DO_SET) {
        operation.flags = sometimes(run, 2, PAWL_WITH_STAT) | sometimes(run, 4, PAWL_NULL_CONTENTS);
        if ((operation.flags & PAWL_NULL_CONTENTS) == 0) operation.contents = any_contents(run);
    }
    if (operation.type == PAWL_DO_CREATE) return any_creation(run, operation);
    if (operation.type == PAWL_DO_SET) operation.flags |= PAWL_CREATE | PAWL_PARENTS;
    if (operation.type == PAWL_DO_SET_ACL_LIST) operation.acl_list = any_list(run);
    if (operation.type == PAWL_DO_GET || operation.type == PAWL_DO_RESTRICT || below(run, 8) != 0)
        return operation;
    operation.flags |= PAWL_IF_GENERATION;
    operation.generation = below(run, 3);
    return operation;
}

static struct request any_identity(struct run *run)
{
    static struct credential credentials[] = {{WIRE_NAME("digest"), WIRE_NAME("key:hash")},
                                              {WIRE_NAME("ip"), WIRE_NAME("10.0.0.1")}};
    return (struct request){METHOD_IDENTIFY, .identify.credentials = {credentials, below(run, 3)}};
}

static struct request any_administration(struct run *run)
{
    struct text name = text_of(below(run, 8) == 0 ? "team" : "everyone");
    switch (below(run, 5)) {
    case 3:
        return (struct request){METHOD_SET, .path = TEXT("/pawl/acl/role.gateway"),
                                .flags = PAWL_CREATE,
                                .contents = below(run, 2) ? BYTES("bob") : BYTES("")};
    case 4:
        return (struct request){METHOD_SET_COUNTERS, .path = any_path(run),
                                .set_counters = {{below(run, 3), below(run, 3), below(run, 9),
                                                  below(run, 9), below(run, 9)},
                                                 below(run, 3000)}};
    case 0:
        return (struct request){METHOD_SET_ACL, .path = any_path(run),
                                .set_acl.names = {name, name}};
    case 1:
        return (struct request){METHOD_SET, .path = TEXT("/pawl/acl/team"), .flags = PAWL_CREATE,
                                .contents = below(run, 2) ? BYTES("bob") : BYTES("alice")};
    default:
        return (struct request){METHOD_SET_QUOTA, .principal = TEXT("bob"),
                                .set_quota.quota.bytes = 500 + below(run, 8000)};
    }
}

static struct request any_change(struct run *run, size_t actor, struct operation operations[4])
{
    uint64_t last = run->last_handles[actor];
    uint64_t handle = last > 1 ? last - below(run, 2) : 1;
    uint32_t choice = below(run, 20);
    /* A forgotten holder would stop its queue. */
    if (last > run->closed_handles[actor] + 2)
        return (struct request){METHOD_CLOSE, .handle = ++run->closed_handles[actor]};
    /* Half of the handles are on one node, so that its queue is seldom empty. */
    struct text path = below(run, 2) == 0 ? TEXT("/l") : any_path(run);
    if (choice < 3 || last == 0)
        return (struct request){METHOD_OPEN,
                                .handle = ++run->last_handles[actor],
                                .path = path,
                                .flags = LOCKING | PAWL_PARENTS | PAWL_DIRECTORY |
                                         sometimes(run, 2, PAWL_CONFLICTS),
                                .lifetime = below(run, 2),
                                .open.lock_delay_ms = sometimes(run, 3, 10)};
    if (choice < 6)
        return (struct request){METHOD_ACQUIRE, .handle = handle,
                                .flags =
                                    sometimes(run, 2, PAWL_PUBLISH) | sometimes(run, 8, PAWL_TRY),
                                .contents = any_contents(run)};
    if (choice < 8)
        return (struct request){METHOD_ACQUIRE, .handle = handle, .acquire.mode = PAWL_SHARED,
                                .acquire.limit = sometimes(run, 2, 2)};
    if (choice < 11) return (struct request){METHOD_RELEASE, .handle = handle};
    if (choice < 13)
        return (struct request){METHOD_SET, .handle = handle, .contents = any_contents(run),
                                .flags = sometimes(run, 2, PAWL_PUBLISH)};
    if (choice < 14 && below(run, 3) == 0) return (struct request){METHOD_DELETE, .handle = handle};
    if (choice < 15) return (struct request){METHOD_DELETE, .path = any_path(run)};
    if (choice < 16 && below(run, 3) == 0)
        return (struct request){METHOD_SET_SEQUENCER, .handle = handle,
                                .sequencer = bytes_text(buffer_bytes(&run->sequencer))};
    if (below(run, 8) == 0) return any_identity(run);
    for (size_t i = 0; i < 4; i++) operations[i] = any_operation(run);
    return (struct request){METHOD_TRANSACT, .transact.then = {operations, 1 + below(run, 4)}};
}

static uint64_t digest_of(struct buffer *buffer)
{
    uint64_t digest = hash_checksum(buffer_bytes(buffer));
    buffer_free(buffer);
    return digest;
}

static void write_outcome(struct buffer *out, struct fixture *replica, uint64_t session,
                          struct request request)
{
    if (ask(replica, session, request) == PAWL_OK)
        result_write(out, 0, request.method, &replica->result);
    else
        failure_write(out, 0, &replica->refusal.failure);
}

static void write_consequences(struct run *run, struct buffer *out, struct fixture *replica)
{
    struct consequences consequences = handles_consequences(replica->handles);
    for (size_t i = 0; i < consequences.notices.count; i++) {
        notice_write(out, &consequences.notices.items[i]);
        run->grants += consequences.notices.items[i].type == NOTICE_GRANTED;
    }
    for (size_t i = 0; i < consequences.delays.count; i++)
        buffer_append_u64(out, consequences.delays.items[i].token);
    buffer_append_u64(out, handles_revision(replica->handles));
}

/* Every node's stat and contents, read in pages of `limit`. Zero if the history is too short. */
static uint64_t digest_tree(struct fixture *replica, uint64_t revision, uint32_t limit)
{
    struct request list = {METHOD_LIST, .path = TEXT("/"), .at_revision = revision,
                           .page_limit = limit, .flags = PAWL_RECURSIVE | PAWL_WITH_CONTENTS};
    struct buffer out = {0};
    char cursor[PAWL_MAX_PATH];
    const struct result *result = &replica->result;
    do {
        if (ask(replica, ADMIN, list) == PAWL_HISTORY_GONE) return 0;
        for (size_t i = 0; i < result->nodes.count; i++) {
            const struct node_entry *node = &result->nodes.items[i];
            buffer_append(&out, node->path.data, node->path.size);
            codec_encode(&out, &stat_schema, &node->stat);
            buffer_append(&out, node->contents.data, node->contents.size);
        }
        if (result->more) memcpy(cursor, result->next.data, result->next.size);
        list.after = (struct text){cursor, result->next.size};
    } while (result->more);
    return digest_of(&out);
}

static uint64_t digest_present(struct fixture *replica)
{
    struct buffer out = {0};
    buffer_append_u64(&out, digest_tree(replica, 0, 0));
    write_outcome(&out, replica, ADMIN, (struct request){METHOD_QUOTAS});
    uint64_t recent = MAX(handles_revision(replica->handles), 40) - 30;
    struct request audit = {METHOD_AUDIT, .path = TEXT("/"), .audit.from_revision = recent};
    write_outcome(&out, replica, ADMIN, audit);
    write_outcome(&out, replica, BOB, audit);
    write_outcome(&out, replica, BOB, (struct request){METHOD_LEADER, .path = TEXT("/l")});
    write_outcome(&out, replica, BOB,
                  (struct request){METHOD_LOCKS, .path = TEXT("/"), .flags = PAWL_RECURSIVE});
    for (enum pawl_operation_type type = PAWL_DO_LIST_NAMES; type <= PAWL_DO_COUNT; type++)
        write_outcome(&out, replica, ADMIN,
                      (struct request){READING({type, TEXT("/a")}, {type, TEXT("/a/b")})});
    buffer_append_u64(&out, budget_report(replica->handles).used_bytes);
    return digest_of(&out);
}

static void add_to_write_set(void *context, struct text path)
{
    buffer_format(&((struct run *)context)->write_set, "\n%.*s\n", TEXT_ARGUMENTS(path));
}

static bool is_in_write_set(const struct run *run, struct text path)
{
    char *line = memory_format("\n%.*s\n", TEXT_ARGUMENTS(path));
    bool found = run->write_set.size > 0 &&
                 memmem(run->write_set.data, run->write_set.size, line, strlen(line)) != NULL;
    free(line);
    return found;
}

static void check_reported(void *context, struct text path)
{
    struct run *run = context;
    /* A sequential name cannot be foreseen; its parent is checked instead. */
    CHECK(is_in_write_set(run, path.size > SHORT_SEQUENTIAL_DIGITS ? path_parent(path) : path));
}

/* This also sees what no watch reports: a parent's stat, a lock's generation, a new lifetime. */
static void check_record(void *context, struct bytes key, bool is_new)
{
    struct run *run = context;
    if (key.data[0] != 'n' || key.data[key.size - 1] == 0 || run->writes_everything) return;
    struct text path = bytes_text(bytes_after(key, 1));
    CHECK(is_in_write_set(run, is_new && path.size > SHORT_SEQUENTIAL_DIGITS ? path_parent(path)
                                                                             : path));
    run->altered_nodes++;
}

static void make_change(struct run *run, uint64_t session, struct request request)
{
    struct fixture *steady = run->replicas[0];
    uint64_t before = digest_present(steady);
    uint64_t revision = handles_revision(steady->handles);
    enum write_set found =
        handles_visit_write_set(steady->handles, session, &request, add_to_write_set, run);
    uint64_t digests[REPLICAS];
    for (size_t i = 0; i < REPLICAS; i++) {
        struct buffer out = {0};
        write_outcome(&out, run->replicas[i], session, request);
        write_consequences(run, &out, run->replicas[i]);
        digests[i] = digest_of(&out);
    }
    CHECK(digests[0] == digests[1] && digests[0] == digests[2]);
    run->writes_everything = found == WRITE_SET_EVERYTHING;
    if (!run->writes_everything)
        for (int leaders = 0; leaders <= 1; leaders++)
            CHECK(handles_visit_changed(steady->handles, revision, leaders, check_reported,
                                        check_reported, run));
    if (steady->refusal.failure.status != PAWL_OK) {
        CHECK(digest_present(steady) == before);
    } else if (steady->result.token != 0) {
        run->sequencer.size = 0;
        buffer_append(&run->sequencer, steady->result.sequencer.data,
                      steady->result.sequencer.size);
    }
}

static void end_or_sweep(struct run *run, size_t actor)
{
    bool expired = below(run, 2) == 0;
    bool finished = false;
    struct handles *steady = run->replicas[0]->handles;
    uint64_t revision = handles_revision(steady);
    handles_visit_sweep(steady, run->sessions[actor], 3, add_to_write_set, run);
    uint64_t digests[REPLICAS];
    for (size_t i = 0; i < REPLICAS; i++) {
        struct buffer out = {0};
        if (run->ended[actor])
            finished = handles_sweep(run->replicas[i]->handles, run->sessions[actor], 3, 7);
        else
            handles_end_session(run->replicas[i]->handles, run->sessions[actor], expired);
        write_consequences(run, &out, run->replicas[i]);
        digests[i] = digest_of(&out) + finished;
    }
    CHECK(digests[0] == digests[1] && digests[0] == digests[2]);
    for (int leaders = 0; leaders <= 1; leaders++)
        CHECK(
            handles_visit_changed(steady, revision, leaders, check_reported, check_reported, run));
    run->ended[actor] = !finished;
    if (!finished) return;
    run->sessions[actor] = run->next_session++;
    run->last_handles[actor] = 0;
    run->closed_handles[actor] = 0;
}

static void end_a_delay(struct run *run)
{
    uint64_t digests[REPLICAS];
    for (size_t i = 0; i < REPLICAS; i++) {
        struct buffer out = {0};
        struct handles *handles = run->replicas[i]->handles;
        handles_report_unfinished(handles);
        struct consequences report = handles_consequences(handles);
        if (report.delays.count > 0) {
            add_to_write_set(run, report.delays.items->path);
            handles_end_delay(handles, report.delays.items->path, report.delays.items->token, 9);
        }
        write_consequences(run, &out, run->replicas[i]);
        digests[i] = digest_of(&out);
    }
    CHECK(digests[0] == digests[1] && digests[0] == digests[2]);
}

/* Replicas may differ in when nodes are due, but not in which can be, nor in their stamps. */
static void lapse_one(struct run *run)
{
    struct lapse due[REPLICAS][16];
    size_t count = 0;
    uint64_t digests[REPLICAS] = {0};
    for (size_t i = 0; i < REPLICAS; i++) {
        count = handles_due_lapses(run->replicas[i]->handles, UINT64_MAX, due[i], COUNT_OF(due[i]));
        for (size_t j = 0; j < count; j++)
            digests[i] += hash_checksum(text_bytes(due[i][j].path)) ^ due[i][j].stamp;
    }
    CHECK(digests[0] == digests[1] && digests[0] == digests[2]);
    if (count == 0) return;
    char *path = text_copy(due[0][0].path);
    handles_visit_lapse(run->replicas[0]->handles, text_of(path), add_to_write_set, run);
    for (size_t i = 0; i < REPLICAS; i++) {
        struct buffer out = {0};
        handles_lapse(run->replicas[i]->handles, (struct lapse){text_of(path), due[0][0].stamp}, 8);
        write_consequences(run, &out, run->replicas[i]);
        digests[i] = digest_of(&out);
    }
    CHECK(digests[0] == digests[1] && digests[0] == digests[2]);
    CHECK(ask(run->replicas[1], ADMIN, (struct request){METHOD_STAT, .path = text_of(path)}) ==
          PAWL_NOT_FOUND);
    free(path);
    run->lapses++;
}

static uint64_t digest_changes(struct fixture *replica, uint64_t session, uint64_t after,
                               uint32_t flags)
{
    struct watch_filter filter = {principal_of(session), TEXT("/"),
                                  PAWL_IN_ORDER | PAWL_WITH_CONTENTS | flags, session};
    struct notice notice = {NOTICE_CHANGES};
    struct buffer out = {0};
    handles_changes_after(replica->handles, &filter, after, SIZE_MAX, &notice);
    notice_write(&out, &notice);
    return digest_of(&out);
}

static void check_the_past(struct run *run)
{
    size_t slot = below(run, REMEMBERED);
    uint64_t revision = run->past[slot].revision;
    if (revision != 0) {
        CHECK(digest_tree(run->replicas[0], revision, below(run, 4)) == run->past[slot].digest);
        uint64_t digest = digest_tree(run->replicas[1], revision, below(run, 4));
        uint32_t flags =
            sometimes(run, 2, PAWL_LEADERS) | (below(run, 4) == 0 ? PAWL_CHILDREN : PAWL_RECURSIVE);
        uint64_t session = run->sessions[below(run, LIVE_SESSIONS)];
        if (digest != 0) {
            CHECK(digest == run->past[slot].digest);
            CHECK(digest_changes(run->replicas[0], session, revision, flags) ==
                  digest_changes(run->replicas[1], session, revision, flags));
            run->past_reads++;
        }
    }
    run->past[slot].revision = handles_revision(run->replicas[0]->handles);
    run->past[slot].digest = digest_tree(run->replicas[0], 0, 0);
}

static uint64_t digest_records(struct fixture *replica)
{
    fixture_save(replica);
    struct buffer out = {0};
    for (size_t i = 0; i < replica->record_count; i++) {
        const struct kept_record *record = &replica->records[i];
        if (!handles_record_is_replicated(buffer_bytes(&record->key))) continue;
        buffer_append(&out, record->key.data, record->key.size);
        buffer_append(&out, record->value.data, record->value.size);
    }
    return digest_of(&out);
}

static void take_step(struct run *run)
{
    size_t actor = below(run, LIVE_SESSIONS);
    struct operation operations[4];
    run->write_set.size = 0;
    run->writes_everything = false;
    if (run->ended[actor] || below(run, 40) == 0)
        end_or_sweep(run, actor);
    else if (below(run, 8) == 0)
        end_a_delay(run);
    else if (below(run, 15) == 0)
        lapse_one(run);
    else if (below(run, 30) == 0)
        make_change(run, ADMIN, any_administration(run));
    else
        make_change(run, run->sessions[actor], any_change(run, actor, operations));

    fixture_save(run->replicas[2]);
    fixture_check(run->replicas[2]);
    if (ask(run->replicas[2], ADMIN, (struct request){METHOD_STAT, .path = any_path(run)}) ==
        PAWL_OK)
        run->lists += (run->replicas[2]->result.stat.marks & PAWL_HAS_ACL_LIST) != 0;
    if (below(run, 10) == 0) fixture_save(run->replicas[1]);
    if (below(run, 25) == 0) {
        fixture_restart(run->replicas[1]);
        CHECK(digest_present(run->replicas[0]) == digest_present(run->replicas[1]));
    }
    if (below(run, 200) == 0)
        CHECK(digest_records(run->replicas[0]) == digest_records(run->replicas[1]));
    if (below(run, 2) == 0) check_the_past(run);
}

Test(random, a_restarted_replica_behaves_as_one_that_ran_on_and_both_remember_the_past)
{
    size_t lapses = 0, lists = 0;
    for (int seed = 1; seed <= SEEDS; seed++) {
        struct run *run = &(struct run){
            .seed = seed,
            .random = (uint64_t)seed,
            .replicas = {fixture_start(ROOMY_HISTORY),
                         fixture_start((size_t)(1 + seed % 4) * 25000), fixture_start(1)},
            .sessions = {ALICE, ALICE_AGAIN, BOB, BOB_AGAIN},
            .next_session = BOB_AGAIN + 1,
        };
        fixture_save(run->replicas[2]);
        run->replicas[2]->on_record = check_record;
        run->replicas[2]->context = run;
        for (; run->step < STEPS; run->step++) take_step(run);
        CHECK(digest_records(run->replicas[0]) == digest_records(run->replicas[1]));
        lapses += run->lapses;
        lists += run->lists;
        CHECK(run->grants > 10 * REPLICAS && run->altered_nodes > 200 && run->past_reads > 100);
        for (size_t i = 0; i < REPLICAS; i++) {
            fixture_check(run->replicas[i]);
            fixture_stop(run->replicas[i]);
        }
        buffer_free(&run->sequencer);
        buffer_free(&run->write_set);
    }
    cr_assert(lapses > 20 && lists > 500, "%zu lapses, and %zu steps met a list", lapses, lists);
}
