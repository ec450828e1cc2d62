#include "gateway/secrets.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/sha256.h"
#include "format/base64.h"
#include "gateway/gateway.h"

#define USUAL_HEADERS                                                                              \
    "authorization x-api-key api-key apikey x-goog-api-key private-token x-auth-token "            \
    "x-access-token"
#define OTHER_CREDENTIALS                                                                          \
    "proxy-authorization job-token deploy-token x-amz-security-token x-vault-token x-token token " \
    "x-auth-key ocp-apim-subscription-key"
#define KEY_PARAMETERS                                                                             \
    "key api_key apikey api-key x-api-key access_token accesstoken token auth auth_token "         \
    "authorization bearer_token oauth_token private_token job_token client_secret password $key"
enum { COOKIES_MAX = 10000, REFUSED_PAUSE_MS = 1000 };

typedef struct {
    char *placeholder, *value, *previous;
    int64_t expires; /* or 0 */
    int64_t refused; /* when a 401 last made it expire */
    bool renews, asked;
    bool told; /* the supervisor knows of that 401 */
} Value;

static Map values;  /* by the secret's name */
static Map cookies; /* a hash of each that a host has set */

void secrets_take(const Message *message) {
    const char *name = message_text(message, SECRET_FIELD_NAME),
               *text = message_text(message, SECRET_FIELD_VALUE);
    Value *value = map_get(&values, name);
    if (!value) {
        map_put(&values, name, value = allocate(sizeof *value));
        value->placeholder = duplicate(message_text(message, SECRET_FIELD_PLACEHOLDER));
    }
    /* A 401 that the supervisor has not heard of yet must outlast its word on the same value. */
    if (text_is(value->value, text) && value->expires && value->expires == value->refused &&
        !value->told) {
        value->asked = false;
        return;
    }
    if (!text_is(value->value, text)) {
        free(value->previous);
        value->previous = value->value;
        value->value = duplicate(text);
    }
    uint64_t lasts = message_number(message, SECRET_FIELD_LASTS);
    value->expires = lasts ? now_ms() + (int64_t)lasts : 0;
    value->renews = message_number(message, SECRET_FIELD_RENEWS);
    value->asked = false;
}

bool secrets_on_host(const char *host, uint16_t port) {
    EACH (secret, gateway_policy->of[SECRETS])
        if (secret_is_for_host(secret, host, port))
            return true;
    return false;
}

static bool goes_in(const Item *secret, const char *lower_name) {
    Items headers = secret->record->of[SECRET_HEADERS];
    EACH (header, headers)
        if (text_is(text_lower(header->text), lower_name))
            return true;
    return !headers.count && text_among(lower_name, USUAL_HEADERS);
}

static bool is_credential_header(const char *name) {
    EACH (secret, gateway_policy->of[SECRETS])
        if (goes_in(secret, text_lower(name)))
            return true;
    const char *lower = http_widest_name(name);
    return text_among(lower, USUAL_HEADERS " " OTHER_CREDENTIALS) || strstr(lower, "api-key") ||
           strstr(lower, "apikey") || text_ends_with(lower, "-authorization") ||
           text_ends_with(lower, "access-token") || text_ends_with(lower, "auth-token");
}

/* "name:password" if this is Basic authentication, else NULL. */
static const char *basic_login(const char *value) {
    AUTO_BUFFER Buffer login = {0};
    TRY(strncasecmp(value, "Basic ", 6) == 0 &&
        base64_decode(bytes_trim(bytes_of(value + 6)), &login));
    return strlen(buffer_text(&login)) == login.size ? buffer_text(&login) : NULL;
}

/* Whether what stands beside a placeholder is too plain to be a key itself. */
static bool is_plain_beside(const char *before, const char *after, bool basic) {
    if (!basic)
        return strlen(before) <= 24 &&
               text_only(before, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_ =\"") &&
               (!after[0] || text_is(after, "\""));
    if (!before[0])
        return !after[0] || (after[0] == ':' && strlen(after) <= strlen(":x-oauth-basic"));
    return !after[0] && text_ends_with(before, ":") &&
           (strlen(before) <= 20 || strchr(before, '@'));
}

static bool is_only_a_placeholder(const char *text) {
    const char *login = basic_login(text);
    text = login ? login : text;
    EACH (entry, values) {
        const char *placeholder = ((const Value *)entry->value)->placeholder,
                   *found = strstr(text, placeholder);
        if (found && is_plain_beside(bytes_text(bytes_at(text, (size_t)(found - text))),
                                     found + strlen(placeholder), login))
            return true;
    }
    return !text[0] || text_is(text, ":");
}

static const char *cookie_key(const char *host, const char *pair) {
    return sha256_hex(bytes_of(text_format("%s %s", host, bytes_text(bytes_trim(bytes_of(pair))))));
}

static bool check_cookies(const char *host, const char *header) {
    Texts pairs = text_split(header, ';');
    EACH (pair, pairs)
        if (!map_has(&cookies, cookie_key(host, *pair)) &&
            !(strchr(*pair, '=') && is_only_a_placeholder(strchr(*pair, '=') + 1)))
            return fail("it carries a cookie that the host did not set in this run");
    return true;
}

static bool check_query(const char *query) {
    Bytes rest = bytes_after(bytes_of(query), 1), group, pair, name;
    while (take_field(&rest, '&', &group))
        while (take_field(&group, ';', &pair)) {
            const char *key =
                take_until(&pair, '=', &name) ? text_lower(url_decode(bytes_text(name))) : "";
            if (text_among(key, KEY_PARAMETERS) &&
                !is_only_a_placeholder(url_decode(bytes_text(pair))))
                return fail("it carries a credential of its own in the query (%s)", key);
        }
    return true;
}

/* A browser cannot set a WebSocket's headers, so some services take a key as a subprotocol. */
static bool has_key_as_protocol(const HttpField *field) {
    return strcasecmp(field->name, "sec-websocket-protocol") == 0 &&
           (strcasestr(field->value, "api-key") || strcasestr(field->value, "bearer"));
}

bool secrets_check_request(const WebRequest *request, HttpFields fields) {
    EACH (field, fields) {
        if (strcasecmp(field->name, "cookie") == 0)
            TRY(check_cookies(request->host, field->value));
        else if (has_key_as_protocol(field) ||
                 (is_credential_header(field->name) && !is_only_a_placeholder(field->value)))
            return fail("it carries a credential of its own (%s), on a host where only the user's "
                        "may be used",
                        field->name);
    }
    return check_query(request->path.query);
}

/* The text in which the secret's placeholder stands, decoded if need be; NULL if it is not used. */
static const char *use_in(const Item *secret, const WebRequest *request, const HttpField *field) {
    const Value *value = map_get(&values, secret->text);
    TRY(value && goes_in(secret, text_lower(field->name)));
    const char *login = basic_login(field->value), *text = login ? login : field->value;
    return strstr(text, value->placeholder) && secret_is_for_request(secret, request) ? text : NULL;
}

bool secrets_are_fresh(const WebRequest *request, HttpFields fields) {
    bool fresh = true;
    EACH (secret, gateway_policy->of[SECRETS]) {
        Value *value = map_get(&values, secret->text);
        EACH (field, fields) {
            if (!value || !value->expires || now_ms() < value->expires ||
                !use_in(secret, request, field))
                continue;
            if (!value->asked) {
                value->told = value->expires == value->refused;
                value->asked = message_send(GATEWAY_CHANNEL, GATEWAY_EXPIRED,
                                            TEXTS(secret->text, number_field(value->told)));
            }
            fresh = false;
        }
    }
    return fresh;
}

Texts secrets_swap(const WebRequest *request, HttpFields fields, Scrubber *scrubber) {
    Texts used = {0};
    EACH (field, fields)
        EACH (secret, gateway_policy->of[SECRETS]) {
            const char *text = use_in(secret, request, field);
            if (!text)
                continue;
            const Value *value = map_get(&values, secret->text);
            const char *found = strstr(text, value->placeholder);
            const char *real = text_format("%.*s%s%s", (int)(found - text), text, value->value,
                                           found + strlen(value->placeholder));
            if (text != field->value) {
                real = base64_encode(bytes_of(real));
                scrubber_add(scrubber, real, base64_encode(bytes_of(text)));
                real = text_format("Basic %s", real);
            }
            *field = (HttpField){field->name, real, .sensitive = true};
            texts_add_once(&used, secret->text);
        }
    return used;
}

void secrets_guard_reply(const char *host, uint16_t port, Scrubber *scrubber) {
    EACH (secret, gateway_policy->of[SECRETS]) {
        const Value *value = map_get(&values, secret->text);
        if (!value || !secret_is_for_host(secret, host, port))
            continue;
        scrubber_add(scrubber, value->value, value->placeholder);
        if (value->previous)
            scrubber_add(scrubber, value->previous, value->placeholder);
    }
}

void secrets_see_reply(const char *host, const HttpHead *reply, const char *used) {
    EACH (field, reply->fields)
        if (strcasecmp(field->name, "set-cookie") == 0 && cookies.count < COOKIES_MAX)
            map_put(
                &cookies,
                cookie_key(host, bytes_text(bytes_at(field->value, strcspn(field->value, ";")))),
                NULL);
    EACH (entry, values) {
        Value *value = entry->value;
        if (reply->status == 401 && value->renews && text_among(entry->key, used) &&
            now_ms() - value->refused > REFUSED_PAUSE_MS) {
            value->expires = value->refused = now_ms();
            value->told = false;
        }
    }
}
