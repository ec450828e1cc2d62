/* hako explain, and its answers for --path and --url */
#include <ctype.h>
#include <string.h>

#include "extras/explain/explain.h"
#include "extras/extras.h"
#include "extras/remote/departure.h"
#include "format/graphql.h"
#include "format/json.h"
#include "policy/ports.h"
#include "policy/requests.h"
#include "protect/concern.h"
#include "protect/masks.h"
#include "protect/own_files.h"
#include "protect/plan_guards.h"
#include "protect/tracked.h"
#include "run/planned.h"

static bool shows_the_host(const Mount *mount) {
    return mount && (mount->kind == MOUNT_SHARE || mount->kind == MOUNT_OVERLAY ||
                     mount->kind == MOUNT_SHADOW || mount->kind == MOUNT_FREEZE);
}

/* A system file that only its owner may read is closed even to root. */
static bool is_closed_by_mode(const Mount *mount, const char *real) {
    struct stat info;
    return stat(real, &info) == 0 &&
           (access(real, R_OK) < 0 || (mount->tree > 0 && !(info.st_mode & S_IROTH)));
}

static const char *why_guarded(const Rules *rules, Candidate entry) {
    const Rule *rule = rules_cover(rules, rules->guards, entry);
    return rule ? rules_describe("guard ", rule) : FOR_GIT;
}

/* The broker judges a tracked file at the first read. */
static bool has_hidden_edit(const Planned *planned, const Rule *rule, const char *real) {
    Tracked tracked = {&planned->plan, &planned->protection.rules};
    struct stat info;
    bool hidden = planned->plan.brokered && stat_beneath(AT_FDCWD, real, &info) &&
                  S_ISREG(info.st_mode) && info.st_size && !tracked_spares(&tracked, rule, real);
    tracked_forget(&tracked);
    return hidden;
}

/* The plan has no mount for a path that is not there yet, or that lies deep in a large tree. */
static const Mount *judged_by_patterns(const Planned *planned, const Mount *around,
                                       const char *real) {
    const Protection *covers = &planned->protection;
    if (!around || !around->judged)
        return around;
    const ProtectedShare *covered = &covers->shared.at[around->judged - 1];
    Share *share = &covers->shared.at[around->judged - 1].share;
    Candidate entry = {share->top, path_below(real, share->top), folder_exists(real)};
    if (!entry.path)
        return around;
    bool denies = false;
    const Rule *rule = rules_hiding(&covers->rules, entry, &denies);
    Finding finding = {denies ? FOUND_DENY : FOUND_MASK, entry.path, entry.folder, rule};
    Mount *own = NEW(Mount);
    bool hides = rule && (denies || !own_files_have(covers->place, rule, real));
    if (hides && masks_decide(share, &finding, "", own))
        return own;
    *own = (Mount){MOUNT_MASK, path_join(share->inside, entry.path),
                   .why = "git tracks it, but your edit may hold a secret"};
    if (hides && has_hidden_edit(planned, rule, real))
        return own;
    Concerns concerns = {share->top, share->fd, share->guarded, true, covered->git_folders};
    *own = (Mount){MOUNT_SHADOW, path_join(share->inside, entry.path),
                   .why = why_guarded(&covers->rules, entry)};
    return concern_guards(&covers->rules, &concerns,
                          (Entry){entry.path, entry.folder ? S_IFDIR : S_IFREG})
               ? own
               : around;
}

static bool explain_path(const Planned *planned, const char *given, bool json) {
    const Plan *plan = &planned->plan;
    const Place *place = &plan->request->place;
    const char *path = value_path(given, (Anchors){place->home, place->folder});
    TRY(path);
    const char *real = path_resolve_partly(path, NULL);
    const Mount *mount = plan_mount_at(plan, real);
    Texts elsewhere = plan_places_of(plan, real);
    if (!shows_the_host(mount) && elsewhere.count)
        mount = plan_mount_at(plan, elsewhere.at[0]);
    mount = judged_by_patterns(planned, mount, real);
    bool unshared = !mount || mount->kind == MOUNT_HOME || mount->kind == MOUNT_TEMP;
    bool closed = shows_the_host(mount) && is_closed_by_mode(mount, real),
         allowed = shows_the_host(mount) && !closed;
    const char *access = unshared ? "hidden" : closed ? "denied" : explain_access(mount);
    const char *reason =
        unshared ? "nothing shares it"
        : closed ? "its mode does not let the box read it"
                 : text_format("%s (%s)", place_short(place, mount->target), mount->why);
    if (allowed && elsewhere.count && !texts_have(elsewhere, real))
        reason = text_format("at %s (%s)", elsewhere.at[0], mount->why);
    if (json) {
        json_print(json_pack("{so sb sb sb ss so}", "path", json_text(real), "allowed", allowed,
                             "read", allowed, "write", allowed && mount->writable, "access", access,
                             "reason", json_text(reason)));
        return true;
    }
    cli_print("%s is %s: %s", real, access, reason);
    if (unshared && plan_check_shareable(plan, real))
        cli_print("to share it: hako --ro %s, or --rw", text_shell_word(real));
    return true;
}

/* `operation` is what followed the URL, or NULL. */
static Verdict judge_request(const Policy *policy, WebRequest request, const char *target,
                             const char *operation, bool *undecided) {
    BodyCheck check;
    if (!url_path_parse(target, &request.path))
        return (Verdict){REFUSED_BY_RULE, text_copy(error_text())};
    Verdict verdict = requests_judge(policy, &request, &check);
    if (check != BODY_GRAPHQL)
        return verdict;
    *undecided = !operation;
    return operation
               ? requests_judge_graphql(policy, &request, TEXTS(operation), &(const char *){0})
               : (Verdict){REFUSED_BY_RULE, "add \"query\" or \"mutation NAME\" after the URL"};
}

/* Cuts "query" or "mutation NAME" off the end of the text. NULL if neither is there. */
static const char *take_operation(const char **text) {
    Texts words = text_split(*text, ' ');
    size_t size = words.count > 1 && text_is(words.at[words.count - 1], "query") ? 1
                  : words.count > 2 && text_is(words.at[words.count - 2], "mutation") &&
                          text_only(words.at[words.count - 1], GRAPHQL_NAME_CHARACTERS)
                      ? 2
                      : 0;
    TRY(size);
    words.count -= size;
    *text = text_join(words, " ");
    return text_join((Texts){words.at + words.count, size}, " ");
}

static bool explain_url(const Plan *plan, const char *given, bool json) {
    const char *operation = take_operation(&given);
    Bytes rest = bytes_of(given), method = bytes_of(operation ? "POST" : "GET");
    if (take_until(&rest, ' ', &method))
        given = bytes_text(bytes_trim(rest));
    Url url;
    if (!url_parse(strstr(given, "://") ? given : text_format("https://%s", given), &url))
        return fail_context("--url");
    if (!url.port)
        return fail("--url: add the port, since hako does not know that of %s", url.scheme);
    const Policy *policy = &plan->request->policy;
    Verdict verdict = network_judge(policy, url.host, url.port);
    char *capitals = bytes_text(method);
    for (char *c = capitals; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    bool undecided = false,
         by_request = verdict.outcome == ALLOWED && requests_inspected(policy, url.host);
    if (by_request)
        verdict = judge_request(policy, (WebRequest){url.host, url.port, capitals}, url.target,
                                operation, &undecided);
    if (plan->own_network && text_among(url.host, LOCALHOST_NAMES)) {
        const Item *port = ports_find(policy, NETWORK_HOST_PORTS, url.port);
        verdict = port ? ports_judge(policy, port_outside(port))
                       : (Verdict){REFUSED_BY_RULE,
                                   text_format("inside it is the box itself; for the host's, use "
                                               "--host-port %u",
                                               url.port)};
    }
    bool allowed = verdict.outcome == ALLOWED;
    if (json) {
        json_print(json_pack("{so si sb so}", "host", json_text(url.host), "port", url.port,
                             "allowed", allowed, "reason", json_text(verdict.reason)));
        return true;
    }
    cli_print("%s%s is %s: %s", by_request ? "this request to " : "",
              authority_text(url.host, url.port),
              undecided                                                  ? "judged by its GraphQL"
              : allowed                                                  ? "allowed"
              : verdict.outcome == NEEDS_APPROVAL && policy_asks(policy) ? "asked about"
                                                                         : "blocked",
              verdict.reason);
    if (verdict.outcome == REFUSED_UNNAMED)
        cli_print("to allow it: hako --allow %s",
                  text_shell_word(network_rule_for(url.host, url.port)));
    return true;
}

static const Planned *plan_of(const Request *request) {
    return (policy_text(&request->policy, BOX_ON) ? departure_plan : run_plan)(request);
}

bool cli_explain(Texts words, int *status) {
    const char *json = NULL, *path = NULL, *url = NULL;
    Request request;
    TRY(cli_request(
        words,
        (Option[]){{"--json", NULL, &json}, {"--path", "PATH", &path}, {"--url", "URL", &url}, {0}},
        &request));
    if (path && url)
        return fail("give --path or --url, not both");
    const Planned *planned = plan_of(&request);
    TRY(planned);
    *status = 0;
    if (path)
        return explain_path(planned, path, json);
    if (url)
        return explain_url(&planned->plan, url, json);
    return explain_plan(&planned->plan, json);
}

bool cli_dry_run(Texts words, int *status) {
    Request request;
    *status = 0;
    TRY(cli_request(words, (Option[]){{"--dry-run", NULL, &(const char *){NULL}}, {0}}, &request));
    const Planned *planned = plan_of(&request);
    return planned && explain_plan(&planned->plan, false);
}
