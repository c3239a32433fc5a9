/* common/service/expiry.h: tells the log of a certificate's end, from 30 days before. */
#pragma once

#include <stdint.h>

void expiry_warn(const char *what, uint64_t expires_s, const char *remedy);
