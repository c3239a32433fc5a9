#include "common/command/suggest.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    LONGEST_WORD = 40
};

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(struct text from, struct text to)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= from.size; i++) {
        for (size_t j = 0; j <= to.size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t differs = tolower((unsigned char)from.data[i - 1]) != to.data[j - 1];
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && from.data[i - 1] == to.data[j - 2] &&
                from.data[i - 2] == to.data[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[from.size][to.size];
}

void suggestion_consider(struct suggestion *suggestion, struct text spelling, const char *answer)
{
    struct text typed = suggestion->typed;
    if (typed.size > LONGEST_WORD || spelling.size > LONGEST_WORD) return;
    size_t distance = edit_distance(typed, spelling);
    bool abbreviates = typed.size >= 2 && bytes_start_with(text_bytes(spelling), text_bytes(typed));
    if (distance > (typed.size <= 4 ? 1 : 2) && !abbreviates) return;
    if (suggestion->best != NULL && distance >= suggestion->distance) return;
    suggestion->best = answer;
    suggestion->distance = distance;
}
