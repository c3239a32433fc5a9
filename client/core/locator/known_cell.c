#include "client/core/locator/known_cell.h"

#include "client/core/base/call.h"
#include "common/api/lineage.h"

#include <stdlib.h>

void known_cell_free(struct known_cell *cell)
{
    free(cell->master_address);
}

struct failure known_cell_check(const struct known_cell *cell, const struct cell_view *view,
                                uint32_t certified)
{
    if (cell->lineage != 0 && view->lineage != cell->lineage)
        return client_failure(
            PAWL_WRONG_CELL,
            "that replica belongs to another cell: check `cell` and `replica` in client.conf");
    if (view->replica == 0 || (certified != 0 && certified != view->replica))
        return client_failure(PAWL_NOT_SENT, "its certificate is another replica's");
    if ((view->cell != 0 && view->cell == cell->former_id) ||
        lineage_is_later(view->lineage, cell->latest_id, view->cell))
        return client_failure(PAWL_NOT_SENT,
                              "that replica belongs to the cell as it was before a restore");
    if (view->cell == cell->id && known_cell_has_removed(cell, view->replica))
        return client_failure(PAWL_NOT_SENT, "that replica has been removed from the cell");
    return (struct failure){0};
}

bool known_cell_take_id(struct known_cell *cell, const struct cell_view *view)
{
    if (lineage_rank(view->lineage, view->cell) != 0) cell->latest_id = view->cell;
    /* Moving ends every session, so a stray replica with no master must not cause it. */
    if (view->master == 0 || view->cell == cell->id) return false;
    cell->former_id = cell->id;
    cell->id = view->cell;
    cell->epoch = 0;
    cell->highest_member = 0;
    return true;
}

void known_cell_take_master(struct known_cell *cell, const struct cell_view *view)
{
    struct text address = {0};
    for (size_t i = 0; i < view->members.count; i++)
        if (view->members.items[i].id == view->master) address = view->members.items[i].address;
    free(cell->master_address);
    cell->master_address = text_copy(address);
    cell->master = view->master;
    cell->epoch = view->epoch;
}

/* Two addresses can lead to one master, so an old list can arrive after a newer one. Believing the
 * old list would mark the newcomers that it lacks as removed, for good. */
bool known_cell_is_fresh(const struct known_cell *cell, const struct cell_view *view, bool linked,
                         bool on_that_link)
{
    if (view->master != view->replica || view->epoch < cell->epoch) return false;
    if (view->epoch > cell->epoch || on_that_link) return true;
    for (size_t i = 0; i < view->members.count && !linked; i++)
        if (view->members.items[i].id >= cell->highest_member) return true;
    return false;
}

void known_cell_take_members(struct known_cell *cell, const struct cell_view *view)
{
    cell->heir = view->heir;
    cell->size = view->members.count;
    for (size_t i = 0; i < cell->size; i++) {
        cell->members[i] = view->members.items[i].id;
        cell->highest_member = MAX(cell->highest_member, cell->members[i]);
    }
}

/* Replicas' numbers rise and are never reused, so one above all that we know may be a newcomer's.
 */
bool known_cell_has_removed(const struct known_cell *cell, uint32_t replica)
{
    for (size_t i = 0; i < cell->size; i++)
        if (cell->members[i] == replica) return false;
    return replica <= cell->highest_member;
}
