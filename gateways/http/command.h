/* gateways/http/command.h: pawl-gateway http, and the command that `pawl ui` runs. */
#pragma once

#include "common/command/command.h"

extern const struct command http_command, console_command;
