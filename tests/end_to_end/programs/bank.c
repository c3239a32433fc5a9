/* Transfers between the accounts /bank/0 to /bank/7, which start with 100 each.
 *
 *   bank transfer SEED   until /bank/closed exists; then prints how many it made.
 *   bank audit REVISION  replays /bank from that revision until it closes. Every revision must keep
 *                        the total, and match a read at that revision. Prints the count so far.
 */
#include "tests/end_to_end/programs/ordered.h"

enum {
    ACCOUNTS = 8,
    TOTAL = 100 * ACCOUNTS
};

static uint64_t read_balance(struct pawl_session *session, struct pawl_transaction *transfer,
                             const char *path)
{
    struct pawl_call *call;
    MUST(pawl_node_get(session, path, NULL, &call));
    const struct pawl_result *result = pawl_call_result(call);
    pawl_transaction_if(transfer, PAWL_IF_REVISION, path, result->stat->revision, NULL, 0);
    uint64_t balance = number_in(result->contents);
    pawl_call_free(call);
    return balance;
}

static void write_balance(struct pawl_transaction *transfer, const char *path, uint64_t balance)
{
    struct name value = numbered("", balance);
    pawl_transaction_then(transfer, PAWL_DO_SET, path, value.text, strlen(value.text), 0, 0);
}

static void transfer_until_closed(struct pawl_session *session, unsigned seed)
{
    uint64_t made = 0;
    for (bool is_open = true; is_open;) {
        unsigned payer = (unsigned)rand_r(&seed) % ACCOUNTS;
        unsigned payee = (payer + 1 + (unsigned)rand_r(&seed) % (ACCOUNTS - 1)) % ACCOUNTS;
        struct name from = numbered("/bank/", payer), to = numbered("/bank/", payee);
        struct pawl_transaction *transfer = pawl_transaction_create();
        pawl_transaction_if(transfer, PAWL_IF_ABSENT, "/bank/closed", 0, NULL, 0);
        uint64_t balance = read_balance(session, transfer, from.text);
        uint64_t amount = (uint64_t)rand_r(&seed) % (balance + 1);
        write_balance(transfer, from.text, balance - amount);
        write_balance(transfer, to.text, read_balance(session, transfer, to.text) + amount);
        struct pawl_call *call;
        MUST(pawl_transact(session, transfer, NULL, &call));
        made += pawl_call_result(call)->succeeded;
        is_open = pawl_call_result(call)->position != 1;
        pawl_call_free(call);
        pawl_transaction_free(transfer);
    }
    SAY("%" PRIu64 "\n", made);
}

static void check_copy(const uint64_t copy[ACCOUNTS], struct pawl_call *listing)
{
    MUST(pawl_call_wait(listing, PAWL_FOREVER));
    const struct pawl_result *result = pawl_call_result(listing);
    REQUIRE(result->count == ACCOUNTS);
    uint64_t total = 0;
    for (size_t i = 0; i < ACCOUNTS; i++) {
        REQUIRE(number_in(result->nodes[i]->contents) == copy[i]);
        total += copy[i];
    }
    REQUIRE(total == TOTAL);
}

/* Returns false at the closing. The reads are pipelined, or the audit would fall behind. */
static bool audit_changes(struct pawl_session *session, const struct pawl_result *result,
                          uint64_t copy[ACCOUNTS], uint64_t *revisions)
{
    struct pawl_call **listings = (struct pawl_call **)calloc(result->count, sizeof *listings);
    REQUIRE(listings != NULL);
    for (size_t i = 0; i < result->count; i++) {
        uint64_t revision = result->changes[i]->revision;
        if (i + 1 == result->count || result->changes[i + 1]->revision != revision)
            pawl_node_list(
                session, "/bank",
                PAWL_OPTIONS(.pipelined = 1, .flags = PAWL_WITH_CONTENTS, .revision = revision),
                &listings[i]);
    }
    bool is_open = true;
    for (size_t i = 0; i < result->count; i++) {
        const struct pawl_change *change = result->changes[i];
        is_open = strcmp(change->path, "/bank/closed") != 0;
        if (is_open) copy[number_in(change->path + strlen("/bank/"))] = number_in(change->contents);
        if (is_open && listings[i] != NULL) {
            check_copy(copy, listings[i]);
            ++*revisions;
        }
        pawl_call_free(listings[i]);
    }
    free((void *)listings);
    return is_open;
}

static void audit(struct pawl_session *session, uint64_t revision)
{
    struct pawl_watch *watch;
    MUST(pawl_watch_open(
        session, "/bank",
        PAWL_OPTIONS(.flags = PAWL_RECURSIVE | PAWL_WITH_CONTENTS, .revision = revision), &watch,
        NULL));
    uint64_t copy[ACCOUNTS] = {0}, revisions = 0;
    for (bool is_open = true; is_open;) {
        struct pawl_call *call;
        MUST(pawl_watch_next(watch, NULL, &call));
        is_open = audit_changes(session, pawl_call_result(call), copy, &revisions);
        pawl_call_free(call);
        SAY("%" PRIu64 "\n", revisions);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    struct pawl_session *session = connected();
    if (strcmp(argv[1], "transfer") == 0)
        transfer_until_closed(session, (unsigned)number_in(argv[2]));
    else
        audit(session, number_in(argv[2]));
    pawl_session_close(session, NULL, NULL);
    return 0;
}
