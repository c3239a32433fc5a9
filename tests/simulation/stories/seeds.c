#include "tests/simulation/campaign/seed.h"

#include <criterion/criterion.h>

TestSuite(seeds, .timeout = 120);

/* The caller frees it. */
static char *trace_of(uint64_t seed, uint64_t *digest)
{
    char *text = NULL;
    size_t size = 0;
    FILE *trace = open_memstream(&text, &size);
    *digest = seed_run(seed, trace, &(struct tally){0});
    cr_assert_eq(fclose(trace), 0);
    return text;
}

Test(seeds, a_seed_gives_the_same_trace_twice_and_the_same_run_without_one)
{
    uint64_t digests[2];
    char *first = trace_of(5, &digests[0]);
    uint64_t other = seed_run(6, NULL, &(struct tally){0});
    char *second = trace_of(5, &digests[1]);

    cr_assert_eq(strcmp(first, second), 0);
    cr_assert_eq(seed_run(5, NULL, &(struct tally){0}), digests[0]);
    cr_assert_neq(other, digests[0]);
    free(first);
    free(second);
}

Test(seeds, a_campaign_that_never_took_a_rare_path_is_incomplete)
{
    char complaint[200] = "";
    FILE *out = fmemopen(complaint, sizeof complaint, "w");
    struct tally tally = {0};
    tally_path(&tally, "often", 3);
    cr_assert(tally_is_complete(&tally, out));
    tally_path(&tally, "unicorn", 0);

    cr_assert_not(tally_is_complete(&tally, out));
    cr_assert_eq(fclose(out), 0);
    cr_assert_not_null(strstr(complaint, "unicorn"));
}
