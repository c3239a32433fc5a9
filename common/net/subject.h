/* common/net/subject.h: a certificate's subject as text; private to this folder. ZooKeeper's ACLs
 * compare that text, so it must be what Java's X500Principal.getName gives. OpenSSL's own RFC 2253
 * form differs: it names more attributes, and escapes other characters. */
#pragma once

#include "common/base/buffer.h"

#include <openssl/x509.h>

void subject_write(struct buffer *out, const X509 *certificate);
