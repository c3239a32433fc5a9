/* cell/core/master/logins.h: keeps passwords out of the log. The master hashes every digest that a
 * client presents, so a hash that is read from an ACL list is of no use as a credential. */
#pragma once

#include "common/wire/methods.h"

/* Writes what is to be logged in place of a METHOD_IDENTIFY. */
void logins_write_hashed(struct buffer *out, const struct request *request);
