/* common/net/crypto.h: keeps our threads out of OpenSSL while the host program forks or exits.
 *
 * A child inherits OpenSSL's locks as they were at the fork, and would wait for ever for one that
 * our thread held. At exit, OpenSSL may free its state while our threads still run. So every use of
 * OpenSSL on behalf of a client lies between crypto_enter and crypto_leave, and neither blocks nor
 * calls the program in between. Pairs may nest. */
#pragma once

#include <stdbool.h>

#define CRYPTO_SHUT_DOWN_MESSAGE "OpenSSL has been shut down, since this process is exiting"
#define POLICY_REMEDY "check openssl.cnf, $OPENSSL_CONF and the system's crypto policy"

/* False once OpenSSL has been shut down. Then call neither OpenSSL nor crypto_leave. */
bool crypto_enter(void);
void crypto_leave(void);
bool crypto_is_shut_down(void);
/* After crypto_enter, and before any other use of OpenSSL. False if it cannot start. */
bool crypto_start(void);
/* The last call of a thread of ours that has used OpenSSL. */
void crypto_end_thread(void);
