/* Counts the rare things that a change can run into. */
#include "tests/simulation/referee/parts.h"

static void count_operation(struct referee *referee, const struct operation *operation,
                            uint64_t refusals)
{
    struct tally *tally = referee->sim->tally;
    if ((operation->flags & PAWL_IF_GENERATION) != 0) {
        tally_path(tally, "generation_missed", refusals == REFUSAL(PAWL_WRONG_REVISION));
        tally_path(tally, "generation_wrapped", refusals == 0 && operation->generation == 0);
    }
    if ((operation->flags & PAWL_TEN_DIGITS) != 0 && !referee->model->restricted &&
        referee->model->budget == 0)
        tally_path(tally, "ten_digits_used_up", refusals == REFUSAL(PAWL_OVER_LIMIT));
}

static bool is_child_of_a_file(const struct model_change *change)
{
    return change->entry.type == PAWL_CREATED &&
           change->path->parent->versions.items[change->parent_version].stat.kind == PAWL_KIND_FILE;
}

void rare_paths_on_change(struct referee *referee, const struct request *request, uint64_t refusals)
{
    const struct model *model = referee->model;
    struct tally *tally = referee->sim->tally;
    count_operation(referee,
                    &(struct operation){.flags = request->flags, .generation = request->generation},
                    refusals);
    if (refusals == REFUSAL(PAWL_BAD_ACL_LIST)) tally_path(tally, "bad_acl_list", 1);
    if (refusals == REFUSAL(PAWL_DENIED) && !model->restricted &&
        request->method == METHOD_TRANSACT)
        tally_path(tally, "denied_by_list", 1);
    if (refusals != 0) return;
    if (request->method == METHOD_SET_COUNTERS) tally_path(tally, "counters_set", 1);
    if (request->method == METHOD_CREATE &&
        is_child_of_a_file(&model->changes.items[model->changes.count - 1]))
        tally_path(tally, "child_of_a_file", 1);
}
