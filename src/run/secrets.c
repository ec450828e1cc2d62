#include "run/secrets.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "agent/clean.h"
#include "base/job.h"
#include "box/writable.h"
#include "gateway/protocol.h"
#include "policy/placeholder.h"
#include "policy/profiles.h"
#include "run/secret_sources.h"
#include "run/summary.h"
#include "workspace/runs.h"

/* An agent asks for a refresh up to five minutes early, and is not content with the old token. */
enum {
    RETRY_MS = 5000,
    MARGIN_MS = 1000,
    AGENT_MARGIN_MS = 330000,
    FINISH_MS = 70000,
    WAITING_MAX = 32
};
enum { RESULT_VALUE, RESULT_LASTS, RESULT_EXPIRES, RESULT_REPLY };

typedef struct {
    const Item *item;
    const char *placeholder, *refresh_placeholder, *refresh;
    char *value;
    uint64_t lasts;
    int64_t expires;
    Job job;
    bool refused, again; /* a server turned the value down; and did so while a job was running */
    char *token_request; /* the body of the agent's last one */
    uint64_t waiting[WAITING_MAX]; /* the gateway's questions */
    size_t waiting_count;
    json_t *first_reply; /* of a first login, with the real tokens */
} Secret;

static const Plan *plan_in_use;
static LIST(Secret) secrets;
static void (*send_to_gateway)(uint8_t type, Texts fields);

static bool plan_secret(Plan *plan, const Item *secret) {
    const char *file = policy_text(secret->record, SECRET_FILE),
               *variable = secret_variable(secret);
    const char *why = text_format("a placeholder for the secret of %s", secret->origin);
    if (!secret->record->of[SECRET_HOSTS].count)
        return fail("it needs hosts: the only ones that its value is sent to");
    if (variable && plan_get(plan, variable))
        plan_set(plan, variable, "", why);
    if (!secret->record->of[SECRET_FIELD].count)
        plan_set(plan, secret->text, "", why);
    Links links = {0};
    const char *real = file ? path_resolve(profiles_host_path(plan->request, file), &links) : NULL;
    TRY(writable_check_links(plan, file, links));
    if (real)
        plan_cover(plan, MOUNT_MASK, real, why);
    return true;
}

bool secrets_plan(Plan *plan) {
    EACH (secret, plan->request->policy.of[SECRETS])
        if (!plan_secret(plan, secret))
            return fail_context("the secret %s (%s)", secret->text, secret->origin);
    return true;
}

static bool fetch(Plan *plan, const Item *item) {
    const Request *request = plan->request;
    bool is_login = item->record->of[SECRET_TOKEN_URL].count;
    SecretValue got = {placeholder_like("not-logged-in-yet-not-logged-in-yet")};
    TRY((request->logging_in && is_login) || secret_get(plan, item, NULL, &got));
    Secret secret = {item,
                     secret_placeholder(request, item->text, got.value, is_login),
                     NULL,
                     got.refresh,
                     duplicate(got.value),
                     got.lasts,
                     got.expires};
    if (is_login)
        secret.refresh_placeholder =
            secret_placeholder(request, text_format("%s-refresh", item->text),
                               got.refresh ? got.refresh : got.value, true);
    PUSH(&secrets, secret);
    /* Also wherever else the environment would have brought the value in. */
    EACH (variable, plan->variables)
        variable->value =
            text_is(variable->name, item->text) || text_is(variable->name, secret_variable(item))
                ? secret.placeholder
                : clean_text(
                      variable->value,
                      (BrokeredList){&(Brokered){item->text, got.value, secret.placeholder}, 1});
    return true;
}

bool secrets_fetch(Plan *plan) {
    plan_in_use = plan;
    EACH (item, plan->request->policy.of[SECRETS]) {
        if (prctl(PR_SET_DUMPABLE, 0) < 0)
            return fail_errno("cannot keep secrets out of core dumps");
        if (!fetch(plan, item))
            return fail_context("cannot get the secret %s (%s)", item->text, item->origin);
    }
    return true;
}

BrokeredList secrets_brokered(void) {
    BrokeredList list = {0};
    EACH (secret, secrets) {
        PUSH(&list, (Brokered){secret->item->text, secret->value, secret->placeholder});
        if (secret->refresh && secret->refresh_placeholder)
            PUSH(&list, (Brokered){"", secret->refresh, secret->refresh_placeholder});
    }
    return list;
}

static void send_secret(const Secret *secret) {
    bool renews = !secret_variable(secret->item) && !plan_in_use->request->logging_in;
    send_to_gateway(GATEWAY_SECRET,
                    TEXTS(secret->item->text, secret->placeholder, secret->value,
                          number_field(renews ? secret->lasts : 0), number_field(renews)));
}

void secrets_deliver(void (*send)(uint8_t type, Texts fields)) {
    send_to_gateway = send;
    EACH (secret, secrets)
        send_secret(secret);
}

static bool log_in(const Secret *secret, json_t *parameters, Texts *result) {
    AUTO_JSON json_t *tokens =
        login_post(secret->item, parameters, secret->token_request[0] != '{');
    TRY(tokens);
    *result = TEXTS(document_text(tokens, "access_token"), "0", "0", json_written(tokens, false));
    return true;
}

static bool get_again(void *owner, Texts *result) {
    const Secret *secret = owner;
    AUTO_JSON json_t *client =
        secret->token_request ? login_parameters(secret->token_request) : NULL;
    if (plan_in_use->request->logging_in)
        return log_in(secret, client, result);
    bool agent_keeps_time =
        secret->waiting_count && !secret->item->record->of[SECRET_CLIENT_ID].count;
    Renewal renewal = {secret->refused ? secret->value : NULL,
                       agent_keeps_time ? AGENT_MARGIN_MS : MARGIN_MS, client};
    SecretValue got;
    TRY(secret_get(plan_in_use, secret->item, &renewal, &got));
    *result = TEXTS(got.value, number_field(got.lasts), number_field((uint64_t)got.expires));
    return true;
}

/* What the token endpoint would have said, with placeholders for the tokens. */
static const char *token_reply(const Secret *secret) {
    int64_t seconds = secret->item->record->of[SECRET_CLIENT_ID].count || !secret->expires
                          ? 31536000
                          : (secret->expires - wall_clock_ms()) / 1000;
    AUTO_JSON json_t *reply = secret->first_reply
                                  ? json_deep_copy(secret->first_reply)
                                  : json_pack("{ss sI}", "token_type", "Bearer", "expires_in",
                                              (json_int_t)(seconds > 1 ? seconds : 1));
    clean_document(reply, (BrokeredList){0}, &(Texts){0});
    json_object_set_new(reply, "access_token", json_text(secret->placeholder));
    json_object_set_new(reply, "refresh_token", json_text(secret->refresh_placeholder));
    return json_written(reply, false);
}

static void start_job(Secret *secret);

static void on_renewed(void *owner, const Message *result) {
    Secret *secret = owner;
    const char *problem = text_copy(error_text());
    secret->lasts = result ? message_number(result, RESULT_LASTS) : RETRY_MS;
    if (result) {
        free(secret->value);
        secret->value = duplicate(message_text(result, RESULT_VALUE));
        secret->expires = (int64_t)message_number(result, RESULT_EXPIRES);
        json_decref(secret->first_reply);
        secret->first_reply = json_loads(message_text(result, RESULT_REPLY), 0, NULL);
    } else {
        summary_note(
            text_format("the secret %s could not be renewed: %s", secret->item->text, problem));
    }
    secret->refused = false;
    if (secret->again) {
        start_job(secret);
        return;
    }
    send_secret(secret);
    while (secret->waiting_count)
        send_to_gateway(GATEWAY_ANSWER,
                        TEXTS(number_field(secret->waiting[--secret->waiting_count]),
                              result ? "200" : "502", result ? token_reply(secret) : problem));
}

static void start_job(Secret *secret) {
    secret->again = job_running(&secret->job);
    if (!secret->again)
        job_start(&secret->job, get_again, on_renewed, secret);
}

/* A login from inside an ordinary run could put somebody else's account into the user's file. */
static void serve_token_request(Secret *secret, const Message *message) {
    const Request *request = plan_in_use->request;
    AUTO_JSON json_t *parameters = login_parameters(message_text(message, 2));
    bool expected =
        request->logging_in
            ? text_is(json_member_text(parameters, "grant_type"), "authorization_code")
            : text_is(json_member_text(parameters, "refresh_token"), secret->refresh_placeholder);
    if (!expected || secret->waiting_count == WAITING_MAX) {
        send_to_gateway(
            GATEWAY_ANSWER,
            TEXTS(message_text(message, 0), request->logging_in ? "400" : "403",
                  text_format("its reply would hold real tokens; to log in, run hako login %s",
                              request->profile ? request->profile : "AGENT")));
        return;
    }
    free(secret->token_request);
    secret->token_request = duplicate(message_text(message, 2));
    secret->waiting[secret->waiting_count++] = message_number(message, 0);
    start_job(secret);
}

void secrets_serve(const Message *message) {
    bool token = message->type == GATEWAY_TOKEN;
    EACH (secret, secrets) {
        if (!text_is(secret->item->text, message_text(message, token)))
            continue;
        if (token) {
            serve_token_request(secret, message);
        } else if (!job_running(&secret->job)) {
            secret->refused = message_number(message, 1);
            start_job(secret);
        }
    }
}

void secrets_finish(void) {
    EACH (secret, secrets) {
        secret->again = false;
        if (secret->refresh_placeholder)
            job_await(&secret->job, FINISH_MS);
        job_cancel(&secret->job);
    }
}

bool secrets_store_login(int home) {
    const Request *request = plan_in_use->request;
    EACH (secret, secrets) {
        const Policy *own = secret->item->record;
        const char *file = policy_text(own, SECRET_FILE),
                   *id = document_text(secret->first_reply, "id_token");
        Bytes content;
        if (!secret->first_reply)
            continue;
        if (!path_below(file, request->place.home) ||
            !read_beneath(home, path_below(file, request->place.home), 1 << 20, &content))
            return fail("the agent logged in, but did not write %s",
                        place_short(&request->place, file));
        AUTO_JSON json_t *document = document_parse(content, file);
        TRY(document);
        document_set(document, policy_text(own, SECRET_FIELD), json_text(secret->value));
        document_set(document, policy_text(own, SECRET_REFRESH_FIELD),
                     json_text(document_text(secret->first_reply, "refresh_token")));
        if (id && policy_text(own, SECRET_ID_FIELD))
            document_set(document, policy_text(own, SECRET_ID_FIELD), json_text(id));
        return login_store(request, secret->item, document);
    }
    return fail("the agent ended without logging in, so nothing was stored");
}
