/* Apart from text.c, because the private headers of handles/ and cell/ cannot be mixed. */
#pragma once

#include "common/base/bytes.h"

void fuzz_acl(struct text text);
