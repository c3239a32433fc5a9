/* Each node that an entry alters must be in the entry's write set, whether or not any client caches
 * it in this seed. The witness's records say what was altered. */
#include "cell/core/machine/entries.h"
#include "common/api/queue_paths.h"
#include "common/base/hash.h"
#include "tests/simulation/referee/parts.h"

static void add_path(void *context, struct text path)
{
    struct referee *referee = context;
    VECTOR_PUSH(referee->write_set, hash_checksum(text_bytes(path)));
}

static bool has_path(const struct referee *referee, struct text path)
{
    uint64_t hash = hash_checksum(text_bytes(path));
    for (size_t i = 0; i < referee->write_set.count; i++)
        if (referee->write_set.items[i] == hash) return true;
    return referee->writes_everything;
}

void write_sets_on_entry(struct referee *referee, const struct entry *entry)
{
    const struct handles *handles = machine_handles(referee->witness);
    const struct request *request = &entry->request;
    struct refusal refusal;
    referee->write_set.count = 0;
    referee->writes_everything = entry->type == ENTRY_END_DELAY && entry->path.size == 0;
    if (entry->type == ENTRY_END_DELAY || entry->type == ENTRY_GO_ON)
        add_path(referee, entry->path);
    if (entry->type == ENTRY_LAPSE) handles_visit_lapse(handles, entry->path, add_path, referee);
    if (entry->type == ENTRY_SWEEP)
        handles_visit_sweep(handles, entry->session, entry->budget, add_path, referee);
    if (entry->type == ENTRY_CHANGE && request_validate(request, &refusal) == PAWL_OK)
        referee->writes_everything =
            handles_visit_write_set(handles, request->session, request, add_path, referee) ==
            WRITE_SET_EVERYTHING;
}

static bool is_sequential(struct text path)
{
    size_t digits = 0;
    for (size_t i = path.size; i-- > 0 && path.data[i] >= '0' && path.data[i] <= '9';) digits++;
    return digits >= 10;
}

/* A take names neither its item, which is never cached, nor the claim that it makes there. */
static bool may_be_taken(const struct referee *referee, struct text path, bool is_new)
{
    if (is_new && text_equal(path_name(path), TEXT(QUEUE_CLAIM))) path = path_parent(path);
    return path_is_item(path) && has_path(referee, path_parent(path));
}

void write_sets_on_record(struct referee *referee, struct bytes key, bool is_new)
{
    /* Contents that are stored apart have a key that ends in zero, and come with their node. */
    if (!bytes_start_with(key, text_bytes(TEXT("hn"))) || key.data[key.size - 1] == 0) return;
    struct text path = bytes_text(bytes_after(key, 2));
    /* A sequential name cannot be foreseen, so its parent stands for it. */
    REQUIRE(referee->world,
            has_path(referee, path) || may_be_taken(referee, path, is_new) ||
                (is_new && is_sequential(path) && has_path(referee, path_parent(path))),
            "an entry altered %.*s, which is not in its write set", TEXT_ARGUMENTS(path));
}
