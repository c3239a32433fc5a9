/* Disks written by hand, for the cases that a storm seldom leaves behind. */
#include "paxos/config_state.h"
#include "paxos/salvage.h"

#include <criterion/criterion.h>

enum {
    PROMISED = 9
};

#define VALUE(ballot, epoch, text)                                                                 \
    {                                                                                              \
        (ballot), ENTRY_VALUE, (epoch),                                                            \
        {                                                                                          \
            (const uint8_t *)(text), 1                                                             \
        }                                                                                          \
    }

/* Its state is stored at slot 1, where epoch 1 began. */
struct disk {
    uint8_t chosen;
    uint8_t last;
    struct paxos_entry log[4]; /* From slot 2. */
};

static void add_disk(struct salvage *salvage, const struct disk *disk)
{
    struct paxos *paxos = paxos_create(&(struct paxos_options){.number = 1, .incarnation = 1});
    const uint8_t promise[] = {0x95, PROMISED, 2, disk->chosen, disk->last, 0xc3};
    cr_assert_null(paxos_load(paxos, bytes_of("p", 1), bytes_of(promise, sizeof promise)));
    struct buffer record = {0};
    for (uint8_t slot = 2; slot <= disk->last; slot++, record.size = 0) {
        const uint8_t key[9] = {'v', [8] = slot};
        codec_encode(&record, &paxos_entry_schema, &disk->log[slot - 2]);
        cr_assert_null(paxos_load(paxos, bytes_of(key, sizeof key), buffer_bytes(&record)));
    }
    struct config_state state = {.slot = 1, .epoch = 1, .unbroken = true, .version = 1};
    members_insert(&state.members, 1, TEXT("a:1"))->voter = true;
    config_state_encode(&record, &state);
    cr_assert_null(paxos_start(paxos, buffer_bytes(&record), 0));
    paxos_add_to_salvage(paxos, salvage);
    paxos_destroy(paxos);
    buffer_free(&record);
}

static void expect_values(const struct disk *one, const struct disk *other, const char *expected)
{
    for (int order = 0; order < 2; order++) {
        struct salvage *salvage = salvage_create();
        add_disk(salvage, order == 0 ? one : other);
        add_disk(salvage, order == 0 ? other : one);
        char values[5] = "";
        struct paxos_chosen chosen;
        while (salvage_next(salvage, &chosen)) {
            if (chosen.kind == PAXOS_VALUE) values[strlen(values)] = (char)chosen.value.data[0];
        }
        cr_assert_str_eq(values, expected);
        salvage_destroy(salvage);
    }
}

Test(salvage, an_entry_that_was_learned_as_chosen_beats_a_vote_in_any_ballot)
{
    struct disk learner = {3, 3, {{0, ENTRY_EPOCH}, VALUE(0, 2, "c")}};
    struct disk deposed = {1, 3, {VALUE(1, 1, "x"), VALUE(1, 1, "y")}};
    expect_values(&learner, &deposed, "c");
}

Test(salvage, the_tail_of_a_deposed_master_is_void_however_long)
{
    struct disk current = {1, 4, {VALUE(2, 1, "a"), {2, ENTRY_EPOCH}, VALUE(2, 2, "b")}};
    struct disk deposed = {
        1, 5, {VALUE(1, 1, "a"), VALUE(1, 1, "x"), VALUE(1, 1, "y"), VALUE(1, 1, "z")}};
    expect_values(&current, &deposed, "ab");
}
