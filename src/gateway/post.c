#include "gateway/post.h"

#include <string.h>
#include <sys/prctl.h>

#include "base/message.h"
#include "format/http.h"
#include "gateway/authority.h"
#include "gateway/protocol.h"
#include "policy/proxy.h"

enum { REPLY_MAX = 1 << 20 };

static bool send_head(BIO *to, const HttpHead *head, const char *body) {
    AUTO_BUFFER Buffer out = {0};
    http_write_request(head, &out);
    buffer_add_text(&out, body);
    return BIO_write(to, out.memory, (int)out.size) == (int)out.size || fail_tls("cannot connect");
}

static bool read_more(BIO *from, Buffer *in) {
    int size = in->size < REPLY_MAX ? BIO_read(from, buffer_reserve(in, 4096), 4096) : 0;
    in->size += size > 0 ? (size_t)size : 0;
    return size > 0 || fail("its reply is cut short");
}

/* Leaves what follows the head in `in`. */
static bool read_head(BIO *from, Buffer *in, HttpHead *head) {
    for (;;) {
        Bytes rest = buffer_bytes(in);
        Parsed parsed = http_parse_response(&rest, head);
        TRY(parsed != PARSE_BAD && (parsed == PARSE_DONE || read_more(from, in)));
        if (parsed == PARSE_DONE) {
            buffer_drop(in, in->size - rest.size);
            return true;
        }
    }
}

static bool read_body(BIO *from, Buffer *in, HttpBody body, Buffer *out) {
    for (Parsed parsed = PARSE_MORE; body.framing != BODY_NONE && parsed != PARSE_DONE;) {
        Bytes rest = buffer_bytes(in), data = {0};
        TRY((parsed = http_read_body(&body, &rest, &data, &(HttpFields){0})) != PARSE_BAD &&
            out->size < REPLY_MAX);
        buffer_add(out, data);
        size_t used = in->size - rest.size;
        buffer_drop(in, used);
        if (!used && parsed == PARSE_MORE && !read_more(from, in))
            return body.framing == BODY_UNTIL_CLOSE;
    }
    return true;
}

static BIO *reach(const Url *url) {
    Proxies proxies;
    TRY(proxies_read(&proxies));
    const Proxy *proxy = proxies_choose(&proxies, url->host, url->port);
    HttpHead head = {"CONNECT", authority_text(url->host, url->port), .minor = 1};
    BIO *socket = BIO_new_connect(proxy ? authority_text(proxy->host, proxy->port) : head.target);
    AUTO_BUFFER Buffer in = {0};
    TRY((socket && BIO_do_connect(socket) == 1) || fail_tls("cannot connect"));
    http_set(&head.fields, "Host", head.target);
    if (proxy && proxy->login[0])
        http_set(&head.fields, "Proxy-Authorization", proxy->login);
    TRY(!proxy || (send_head(socket, &head, "") && read_head(socket, &in, &head) &&
                   (head.status == 200 || fail("the proxy answered %u", head.status))));
    return socket;
}

static BIO *secure(BIO *socket, const char *host) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    TRY((context && SSL_CTX_set_default_verify_paths(context) &&
         SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION)) ||
        fail_tls("cannot start TLS"));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    BIO *layer = BIO_new_ssl(context, 1);
    SSL *tls = NULL;
    TRY((layer && BIO_get_ssl(layer, &tls) && SSL_set1_host(tls, host) &&
         SSL_set_tlsext_host_name(tls, host) && BIO_do_handshake(BIO_push(layer, socket)) == 1) ||
        fail_tls("the TLS handshake failed"));
    return layer;
}

bool post_serve(void) {
    AUTO_MESSAGE Message order = {0};
    AUTO_BUFFER Buffer in = {0}, content = {0};
    Url url;
    HttpBody body;
    prctl(PR_SET_DUMPABLE, 0);
    TRY(message_receive(GATEWAY_CHANNEL, &order) && url_parse(message_text(&order, 0), &url));
    alarm((unsigned)(message_number(&order, 3) / 1000));
    BIO *server = reach(&url);
    TRY(server && (server = secure(server, url.host)));
    HttpHead head = {"POST", url.target, .minor = 1};
    http_set(&head.fields, "Host", authority_text(url.host, url.port == 443 ? 0 : url.port));
    http_set(&head.fields, "User-Agent", "hako/" HAKO_VERSION);
    http_set(&head.fields, "Content-Type", message_text(&order, 1));
    http_set(&head.fields, "Content-Length", number_field(strlen(message_text(&order, 2))));
    http_set(&head.fields, "Connection", "close");
    TRY(send_head(server, &head, message_text(&order, 2)) && read_head(server, &in, &head));
    TRY(http_response_body(&head, "POST", &body) && read_body(server, &in, body, &content));
    return message_send(GATEWAY_CHANNEL, GATEWAY_POST,
                        TEXTS(number_field(head.status), buffer_text(&content)));
}
