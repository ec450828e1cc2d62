#include "gateway/authority.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/io.h"
#include "base/map.h"
#include "format/host.h"

enum { DAY = 86400, VALID_DAYS = 390, CERTIFICATES_MAX = 1024 };

static EVP_PKEY *authority_key, *server_key;
static X509 *authority;
static Map certificates;

bool fail_tls(const char *text) {
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return fail("%s: %s", text, reason ? reason : "the connection ended");
}

static bool add_extension(X509 *certificate, int kind, const char *value) {
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, authority ? authority : certificate, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

/* X509_set_pubkey would first set up the library's encoders and decoders, which takes a sixth of
 * the time for which a run waits for its authority. */
static bool set_authority_key(X509 *certificate) {
    unsigned char *point = NULL;
    size_t size = EVP_PKEY_get1_encoded_public_key(authority_key, &point);
    return size && X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate),
                                          OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                                          OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)size);
}

/* Strict checkers want both key identifiers and a key usage. With no `host`, it is the authority's.
 */
static bool fill(X509 *certificate, const char *host) {
    uint64_t serial;
    random_fill(&serial, sizeof serial);
    const char *name = host ? text_format("%.64s", host)
                            : text_format("hako, for one run (%08x)", (unsigned)serial);
    TRY(X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial >> 1 | 1));
    TRY(X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), (long)VALID_DAYS * DAY));
    TRY(X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                   (const unsigned char *)name, -1, -1, 0));
    TRY(X509_set_issuer_name(certificate, X509_get_subject_name(host ? authority : certificate)));
    TRY((host ? X509_set_pubkey(certificate, server_key) : set_authority_key(certificate)) &&
        add_extension(certificate, NID_subject_key_identifier, "hash"));
    TRY(add_extension(certificate, NID_authority_key_identifier, "keyid:always"));
    TRY(add_extension(certificate, NID_basic_constraints,
                      host ? "critical,CA:FALSE" : "critical,CA:TRUE,pathlen:0"));
    TRY(add_extension(certificate, NID_key_usage,
                      host ? "critical,digitalSignature" : "critical,keyCertSign,cRLSign"));
    TRY(!host || (add_extension(certificate, NID_ext_key_usage, "serverAuth") &&
                  add_extension(certificate, NID_subject_alt_name,
                                text_format("%s:%s", host_is_address(host) ? "IP" : "DNS", host))));
    return X509_sign(certificate, authority_key, EVP_sha256());
}

static X509 *issue(const char *host) {
    EVP_PKEY **key = host ? &server_key : &authority_key;
    *key = *key ? *key : EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    if (*key && certificate && fill(certificate, host))
        return certificate;
    X509_free(certificate);
    fail_tls("cannot make a certificate");
    return NULL;
}

const char *authority_create(void) {
    TRY(authority = issue(NULL));
    BIO *memory = BIO_new(BIO_s_mem());
    char *pem = NULL;
    long size =
        memory && PEM_write_bio_X509(memory, authority) ? BIO_get_mem_data(memory, &pem) : 0;
    const char *text = size > 0 ? bytes_text(bytes_at(pem, (size_t)size)) : NULL;
    BIO_free(memory);
    return text || fail_tls("cannot write the certificate") ? text : NULL;
}

bool authority_certify(SSL *tls, const char *host) {
    X509 *certificate = map_get(&certificates, host);
    if (!certificate && certificates.count == CERTIFICATES_MAX) {
        EACH (entry, certificates)
            X509_free(entry->value);
        map_free(&certificates);
    }
    if (!certificate) {
        TRY(certificate = issue(host));
        map_put(&certificates, host, certificate);
    }
    return SSL_use_cert_and_key(tls, certificate, server_key, NULL, 1) ||
           fail_tls("cannot use the certificate");
}
