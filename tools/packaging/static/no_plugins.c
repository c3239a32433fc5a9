/* A self-contained program must load none of its host's plugins, which were built for another C
 * library. nsswitch.conf and openssl.cnf can both name some, so neither is obeyed. The linker warns
 * of these lookups all the same. */
#include <nss.h>
#include <openssl/crypto.h>

__attribute__((constructor)) static void refuse_plugins(void)
{
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
}
