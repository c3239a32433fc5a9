/* gateways/zookeeper/import/import.h: the command import-zookeeper. It reads the whole ensemble,
 * checks it and the cell, writes, and then checks both again. It never overwrites or deletes. */
#pragma once

#include "common/command/command.h"

extern const struct command import_zookeeper_command;
