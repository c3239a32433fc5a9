/* gateways/zookeeper/command.h: `pawl-gateway zookeeper`, which puts the core in the frame. */
#pragma once

#include "common/command/command.h"

extern const struct command zookeeper_command;
