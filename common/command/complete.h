/* common/command/complete.h: a hidden command that answers a shell's completion script from the
 * tables that --help reads. */
#pragma once

#include "common/base/bytes.h"
#include "common/command/command.h"

extern const struct command complete_command;

/* Offers `prefix` followed by `word`, if that starts with `typed`. */
void complete_offer(const char *typed, const char *prefix, struct text word);
