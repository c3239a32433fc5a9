/* common/api/cell_version.h: the versions of the state machine's rules. Replicas of two releases
 * must apply every entry alike, refusals and their texts included. So the log holds one version at
 * each slot, and whatever changes the effect of an entry applies only from the version that
 * brought it. */
#pragma once

enum cell_version {
    CELL_VERSION_1 = 1,
    CELL_VERSION_2 = 2,
    CELL_VERSION_LATEST = CELL_VERSION_2,
};
