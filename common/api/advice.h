/* common/api/advice.h: the end of a denial's message, which gives the command that would allow
 * what was denied. Replicas store the message of a denied change, so this text is part of the cell
 * version. */
#pragma once

#include "common/base/buffer.h"

/* Appends the advice to a message, with the path quoted for a shell. A path that would not fit is
 * written as PATH, since a part of it would name another node. */
void advice_append_grant(struct buffer *message, struct text principal, struct text path,
                         bool read_only);
/* For a client to show: a grant on the root would open every team's nodes, so advice to make one is
 * replaced. */
void advice_withhold_root(struct buffer *message);
/* Makes a message's advice, if it has any, name another grant for the same principal. */
void advice_replace_grant(struct buffer *message, struct text path, bool read_only);
