#include "cell/core/blank/charter.h"

#include "common/base/hash.h"

#include <stdlib.h>

#define SEPARATORS ", \t\r\n"
#define SECOND_US UINT64_C(1000000)

uint64_t charter_make_mark(uint64_t wall_us, uint64_t random)
{
    return (wall_us / SECOND_US) << 32 | (uint32_t)random;
}

static bool lists(const struct charter *charter, uint64_t mark)
{
    for (size_t i = 0; i < charter->count; i++)
        if (charter->marks[i] == mark) return true;
    return false;
}

const char *charter_parse(const char *text, struct charter *charter)
{
    *charter = (struct charter){0};
    for (; *(text += strspn(text, SEPARATORS)) != '\0'; text += MARK_DIGITS) {
        if (strspn(text, "0123456789abcdefABCDEF") != MARK_DIGITS ||
            strcspn(text, SEPARATORS) != MARK_DIGITS)
            return "a mark is 16 hex digits, as 'pawld --mark' prints it";
        uint64_t mark = strtoull(text, NULL, 16);
        if (lists(charter, mark)) return "a mark is given twice; each volume has its own";
        if (charter->count == PAXOS_MAX_VOTERS) return "a cell has at most 7 replicas";
        size_t place = charter->count++;
        for (; place > 0 && charter->marks[place - 1] > mark; place--)
            charter->marks[place] = charter->marks[place - 1];
        charter->marks[place] = mark;
    }
    return charter->count > 0 ? NULL : "no mark is given; 'pawld --mark' prints each volume's";
}

uint64_t charter_time_us(const struct charter *charter)
{
    return ((charter->marks[charter->count - 1] >> 32) + 1) * SECOND_US;
}

uint64_t charter_cell(const struct charter *charter, const struct format_plan *plan,
                      struct bytes terms)
{
    struct buffer all = {0};
    for (size_t i = 0; i < charter->count; i++) buffer_append_u64(&all, charter->marks[i]);
    for (size_t i = 0; i < plan->member_count; i++)
        buffer_format(&all, "%.*s\n", TEXT_ARGUMENTS(plan->members[i].address));
    buffer_append_u64(&all, hash_checksum(terms));
    uint64_t cell = hash_checksum(buffer_bytes(&all));
    buffer_free(&all);
    return cell != 0 ? cell : 1;
}

const char *charter_plan(const struct charter *charter, uint64_t mark, struct text address,
                         struct format_plan *plan)
{
    if (charter->count != plan->member_count)
        return "it takes one mark for each of the members, so all their volumes must be blank";
    if (!lists(charter, mark))
        return "this volume's mark is not among those given. If it has replaced a volume of a "
               "running cell, it rejoins by itself";
    for (size_t i = 0; i < plan->member_count; i++)
        if (text_equal(plan->members[i].address, address)) plan->replica = plan->members[i].number;
    return plan->replica != 0 ? NULL : "this replica's address is not among the members";
}
