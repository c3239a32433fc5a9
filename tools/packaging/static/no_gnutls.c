/* Stands in for GnuTLS, which libmicrohttpd refers to and Debian cannot link statically. The
 * gateway's TLS is OpenSSL's, so the library only ever starts and stops GnuTLS. CMakeLists.txt
 * points its other references at gnutls_absent. */
#include <stdlib.h>

int gnutls_global_init(void);
void gnutls_global_deinit(void);
void gnutls_absent(void);

int gnutls_global_init(void)
{
    return 0;
}

void gnutls_global_deinit(void)
{
}

void gnutls_absent(void)
{
    abort();
}
