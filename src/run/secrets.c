#include "run/secrets.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/job.h"
#include "box/outside.h"
#include "box/writable.h"
#include "format/http.h"
#include "policy/placeholder.h"
#include "run/summary.h"

enum { VALUE_MAX = 8192, COMMAND_MS = 120000, RETRY_MS = 5000, EARLY_MS = 30000 };

typedef struct {
    const Item *item;
    const char *placeholder;
    char *value;
    uint64_t lasts; /* milliseconds, or 0 */
    Job renewal;
} Secret;

static const Plan *run_plan_used;
static LIST(Secret) secrets;
static void (*deliver)(Texts fields);

static const char *variable_of(const Item *secret) {
    const Policy *source = secret->record;
    if (source->of[SECRET_COMMAND].count || source->of[SECRET_FILE].count)
        return NULL;
    return source->of[SECRET_ENV].count ? policy_text(source, SECRET_ENV) : secret->text;
}

static bool plan_secret(Plan *plan, const Item *secret) {
    const char *file = policy_text(secret->record, SECRET_FILE), *variable = variable_of(secret);
    const char *why = text_format("a placeholder for the secret of %s", secret->origin);
    if (!secret->record->of[SECRET_HOSTS].count)
        return fail("it needs hosts: the only ones that its value is sent to");
    if (variable && plan_get(plan, variable))
        plan_set(plan, variable, "", why);
    plan_set(plan, secret->text, "", why);
    Links links = {0};
    const char *real = file ? path_resolve(file, &links) : NULL;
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

static const char *read_source(const Plan *plan, const Item *secret, bool first) {
    const char *file = policy_text(secret->record, SECRET_FILE), *variable = variable_of(secret);
    Texts command = policy_texts(secret->record, SECRET_COMMAND);
    Bytes text = bytes_of(variable && getenv(variable) ? getenv(variable) : "");
    int status = 0;
    if (variable && !text.size)
        return error_set("$%s is not set: export it, or give the secret a file or a command",
                         variable),
               NULL;
    TRY(!file || file_read(AT_FDCWD, file, VALUE_MAX, &text));
    TRY(!command.count ||
        outside_run(plan,
                    &(OutsideCommand){command, .limit_ms = COMMAND_MS, .output_max = VALUE_MAX,
                                      .shows_errors = first},
                    &text, &status));
    if (status)
        return error_set("%s ended with status %d", command.at[0], status), NULL;
    ignore(take_prefix(&text, "\xef\xbb\xbf"));
    while (text.size && strchr("\r\n \t", text.data[text.size - 1]))
        text.size--;
    text = bytes_trim(text);
    if (!text.size || text.size > VALUE_MAX || !http_is_field_value(text))
        return error_set("its value must be one line of 1 to %d bytes", VALUE_MAX), NULL;
    return bytes_text(text);
}

/* By its ttl, or by what the value says of itself if it is a JSON Web Token. */
static uint64_t lifetime_of(const Item *secret, const char *value) {
    AUTO_JSON json_t *claims = json_token_claims(value);
    int64_t left = json_integer_value(json_object_get(claims, "exp")) * 1000 - wall_clock_ms();
    if (policy_number(secret->record, SECRET_TTL) || left <= 0)
        return policy_number(secret->record, SECRET_TTL);
    return (uint64_t)(left > 2L * EARLY_MS ? left - EARLY_MS : left / 2 + 1);
}

static const char *replaced(const char *text, const char *old, const char *new) {
    AUTO_BUFFER Buffer out = {0};
    for (const char *found; (found = strstr(text, old)); text = found + strlen(old))
        buffer_format(&out, "%.*s%s", (int)(found - text), text, new);
    buffer_add_text(&out, text);
    return buffer_text(&out);
}

static bool fetch(Plan *plan, const Item *item) {
    const char *value = read_source(plan, item, true),
               *placeholder = value ? placeholder_like(value) : NULL;
    TRY(value);
    PUSH(&secrets, (Secret){item, placeholder, duplicate(value), lifetime_of(item, value)});
    /* Also wherever else the environment would have brought the value in. */
    EACH (variable, plan->variables) {
        if (text_is(variable->name, item->text) || text_is(variable->name, variable_of(item)))
            variable->value = placeholder;
        else if (strlen(value) >= 8)
            variable->value = replaced(variable->value, value, placeholder);
    }
    return true;
}

bool secrets_fetch(Plan *plan) {
    run_plan_used = plan;
    EACH (item, plan->request->policy.of[SECRETS]) {
        if (prctl(PR_SET_DUMPABLE, 0) < 0)
            return fail_errno("cannot keep secrets out of core dumps");
        if (!fetch(plan, item))
            return fail_context("cannot get the secret %s (%s)", item->text, item->origin);
    }
    return true;
}

static void send_secret(const Secret *secret) {
    bool renews = !variable_of(secret->item);
    deliver(TEXTS(secret->item->text, secret->placeholder, secret->value,
                  number_field(renews ? secret->lasts : 0), number_field(renews)));
}

void secrets_deliver(void (*send)(Texts fields)) {
    deliver = send;
    EACH (secret, secrets)
        send_secret(secret);
}

static bool get_again(void *owner, Texts *result) {
    const Secret *secret = owner;
    const char *value = read_source(run_plan_used, secret->item, false);
    TRY(value);
    *result = TEXTS(value, number_field(lifetime_of(secret->item, value)));
    return true;
}

static void on_renewed(void *owner, const Message *result) {
    Secret *secret = owner;
    secret->lasts = result ? message_number(result, 1) : RETRY_MS;
    if (result) {
        free(secret->value);
        secret->value = duplicate(message_text(result, 0));
    } else {
        summary_note(text_format("the secret %s could not be renewed: %s", secret->item->text,
                                 error_text()));
    }
    send_secret(secret);
}

void secrets_renew(const char *name) {
    EACH (secret, secrets)
        if (text_is(secret->item->text, name) && !job_running(&secret->renewal))
            job_start(&secret->renewal, get_again, on_renewed, secret);
}
