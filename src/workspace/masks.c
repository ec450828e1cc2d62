#include "workspace/masks.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/doubt.h"
#include "base/message.h"
#include "format/dotenv.h"
#include "format/git_index.h"
#include "workspace/git_folders.h"

enum { MEMORY_VERSION = 1, MEMORY_MAX = 64 << 20, CONTENT_MAX = 1 << 20 };
enum { FIELD_PATH, FIELD_PATTERN, FIELD_INODE, FIELD_BIRTH, FIELD_COUNT };

/* The value in share->masked. */
typedef struct {
    FindingKind kind;
    const Rule *rule; /* NULL if its pattern is not in force in this run */
    uint64_t inode, birth;
    bool folder, gone;
    char pattern[];
} Masked;

static const char *memory_file_of(const Share *share) {
    return path_clean(path_join(share->held.store, "../../masked"));
}

/* An inode's number is used again, so its time of birth goes with it where that is kept. */
static bool identify(const Share *share, const char *path, Masked *out) {
    FileIdentity file;
    TRY(identify_beneath(share->fd, path, &file));
    out->inode = file.inode;
    out->birth = (uint64_t)file.birth;
    out->folder = file.folder;
    return true;
}

/* The stored memory does not say what is a folder, so this notes it. */
static bool found_at(const Share *share, Masked *masked, const char *path) {
    Masked there;
    TRY(identify(share, path, &there) && there.inode == masked->inode &&
        there.birth == masked->birth);
    masked->folder = there.folder;
    return true;
}

static Masked *put(Share *share, const char *path, const Masked *value, const char *pattern) {
    Masked *masked = allocate(sizeof *masked + strlen(pattern) + 1),
           *old = map_get(&share->masked, path);
    *masked = *value;
    stpcpy(masked->pattern, pattern);
    map_put(&share->masked, path, masked);
    free(old);
    return masked;
}

static void find_rule(RuleList rules, FindingKind kind, Masked *masked) {
    EACH (rule, rules)
        if (text_is(rule->text, masked->pattern)) {
            masked->kind = kind;
            masked->rule = rule;
        }
}

void masks_load(Share *share, const Rules *rules) {
    Bytes content;
    Message stored = {0};
    if (!file_read(AT_FDCWD, memory_file_of(share), MEMORY_MAX, &content) ||
        !message_decode(content, &stored))
        return;
    for (size_t i = 0; i + FIELD_COUNT <= stored.fields.count; i += FIELD_COUNT) {
        Masked value = {.inode = message_number(&stored, i + FIELD_INODE),
                        .birth = message_number(&stored, i + FIELD_BIRTH)};
        Masked *masked = put(share, message_text(&stored, i + FIELD_PATH), &value,
                             message_text(&stored, i + FIELD_PATTERN));
        find_rule(rules->masks, FOUND_MASK, masked);
        find_rule(rules->denies, FOUND_DENY, masked);
    }
}

typedef struct {
    Share *share;
    Map lost; /* inode to a copy of its Masked, with the pattern's rule */
} Search;

static void visit_entry(void *owner, const char *path, ino_t inode) {
    POOL_SCOPE;
    Search *search = owner;
    Masked *lost = map_get(&search->lost, number_field(inode));
    if (lost && found_at(search->share, lost, path))
        put(search->share, path, lost, lost->rule->text);
}

static void search_for_lost(Share *share, Survey *survey) {
    Search search = {share};
    EACH (entry, share->masked) {
        Masked *masked = entry->value;
        if (!masked->rule || found_at(share, masked, entry->key))
            continue;
        map_put(&search.lost, number_field(masked->inode),
                memcpy(NEW(Masked), masked, sizeof *masked));
        masked->gone = !identify(share, entry->key, masked); /* else an editor has replaced it */
    }
    Survey everywhere = {survey->rules,        share,
                         .guards_only = true,  .everywhere = true,
                         .visit = visit_entry, .owner = &search};
    if (search.lost.count)
        survey_walk(&everywhere, "");
    EACH (finding, everywhere.findings)
        if (finding->kind == FOUND_CLOSED) { /* what is lost may be in there */
            PUSH(&survey->findings, *finding);
            EACH (entry, share->masked)
                ((Masked *)entry->value)->gone = false;
        }
    map_free(&search.lost);
}

void masks_recall(Share *share, Survey *survey) {
    const Rules *rules = survey->rules;
    masks_load(share, rules);
    search_for_lost(share, survey);
    EACH (entry, share->masked) {
        Masked *masked = entry->value;
        Finding finding;
        if (masked->kind == FOUND_MASK &&
            rules_cover(rules, rules->unmasks, (Candidate){share->top, entry->key, masked->folder}))
            masked->rule = NULL;
        if (masks_finding(share, entry->key, &finding))
            PUSH(&survey->findings, finding);
    }
}

bool masks_save(const Share *share) {
    POOL_SCOPE;
    Texts fields = {0};
    EACH (entry, share->masked) {
        const Masked *masked = entry->value;
        Texts own = TEXTS(entry->key, masked->pattern, number_field(masked->inode),
                          number_field(masked->birth));
        EACH (field, own)
            if (!masked->gone)
                PUSH(&fields, *field);
    }
    AUTO_BUFFER Buffer content = {0};
    message_encode(MEMORY_VERSION, fields, &content);
    const char *file = memory_file_of(share);
    Bytes stored;
    if (!share->masked.count || (file_read(AT_FDCWD, file, MEMORY_MAX, &stored) &&
                                 bytes_equal(stored, buffer_bytes(&content))))
        return true;
    return folder_make(path_parent(file)) &&
           file_replace(AT_FDCWD, file, buffer_bytes(&content), 0600);
}

bool masks_finding(const Share *share, const char *path, Finding *out) {
    const Masked *masked = map_get(&share->masked, path);
    TRY(masked && masked->rule && !masked->gone);
    *out = (Finding){masked->kind, text_copy(path), masked->folder, masked->rule};
    return true;
}

bool masks_remember_path(const Share *share, const char *path) {
    return masks_finding(share, path, &(Finding){0});
}

bool masks_lie_in(const Share *share, const char *path) {
    POOL_SCOPE;
    Masked there;
    Texts names = {0};
    TRY(share->masked.count && identify(share, path, &there));
    EACH (entry, share->masked) {
        const Masked *masked = entry->value;
        if (masked->inode == there.inode && masked->birth == there.birth)
            return true;
    }
    AUTO_CLOSE int folder = open_beneath(share->fd, path, O_PATH | O_DIRECTORY, 0);
    if (there.folder && !(folder >= 0 && folder_list(folder, &names)))
        return true; /* nobody can say */
    close_fd(&folder);
    EACH (name, names)
        if (identify(share, path_join(path, *name), &there)
                ? masks_lie_in(share, path_join(path, *name))
                : errno != ENOENT)
            return true;
    return false;
}

void masks_move(Share *share, const char *from, const char *to) {
    for (size_t i = 0, count = share->masked.count; i < count; i++) {
        Masked *masked = share->masked.at[i].value;
        const char *rest = path_below(share->masked.at[i].key, from);
        if (rest && rest[0] && !masked->gone) {
            masked->gone = true; /* first, since it is freed if it takes its own place */
            put(share, path_join(to, rest), masked, masked->pattern)->gone = false;
        }
    }
}

/* It is read and not mapped: a box that cut it short would end the supervisor with SIGBUS. */
static bool index_lists(const char *git_dir, const char *common, const char *path) {
    AUTO_CLOSE int fd = open_beneath(AT_FDCWD, path_join(git_dir, "index"), O_RDONLY, 0);
    AUTO_BUFFER Buffer index = {0};
    GitConfig config;
    TRY(fd >= 0 && read_all(fd, GIT_INDEX_MAX, &index) &&
        git_read_config(AT_FDCWD, path_join(common, "config"), &config));
    bool long_hashes = text_is(git_config_get(config, "extensions.objectformat"), "sha256");
    return git_index_lists(buffer_bytes(&index), long_hashes ? 32 : 20, path);
}

static bool is_tracked(const char *real) {
    const char *git_dir, *common;
    for (const char *top = path_parent(real); !text_is(top, "/"); top = path_parent(top))
        if (place_git_dirs(top, &git_dir, &common))
            return index_lists(git_dir, common, path_below(real, top));
    return false;
}

/* Certificates and slide decks have these endings too. */
static bool looks_secret(const char *name, Bytes content) {
    return !(text_ends_with(name, ".pem") || text_ends_with(name, ".key")) ||
           text_is(name, "master.key") || bytes_contain(content, bytes_of("PRIVATE KEY"));
}

bool masks_decide(Share *share, const Finding *finding, Mount *out) {
    const char *path = finding->path, *real = path_join(share->top, path);
    const Rule *rule = finding->rule;
    bool known = masks_remember_path(share, path);
    if (link_target(share->fd, path)) { /* the link hides nothing: what it leads to is hidden */
        const char *target = path_resolve(real, NULL);
        TRY(target && (path = path_below(target, share->top)) && path[0] &&
            !(rule->built_in && folder_exists(target)));
        real = target;
        known = masks_remember_path(share, path);
    }
    Bytes content = {0};
    Masked value = {finding->kind, rule};
    TRY(identify(share, path, &value));
    if (rule->built_in)
        ignore(read_beneath(share->fd, path, CONTENT_MAX, &content));
    TRY(known || !rule->built_in || (looks_secret(path_name(path), content) && !is_tracked(real)));
    put(share, path, &value, rule->text);
    *out = (Mount){finding->kind == FOUND_DENY ? MOUNT_DENY : MOUNT_MASK,
                   path_join(share->inside, path),
                   .why = text_format("%s, %s", rule->text, rule->origin)};
    if (rule->built_in && (strstr(rule->text, ".env") || text_is(rule->text, ".dev.vars")))
        out->content = bytes_of(dotenv_redact(content));
    return true;
}

static int on_glob_error(const char *path, int error) {
    errno = error;
    return doubt_note(path);
}

static void cover_matches(Plan *plan, const Rules *rules, const Rule *rule, MountKind kind) {
    glob_t found = {0};
    /* A single part, such as "/lib", means the workspace's. */
    if (!rule->absolute.body || rule->glob.negated || !strchr(rule->absolute.body, '/'))
        return;
    glob(text_format("/%s", rule->absolute.body), GLOB_NOSORT, on_glob_error, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *real = path_resolve(found.gl_pathv[i], NULL);
        Texts places = real ? plan_places_of(plan, real) : (Texts){0};
        if (!places.count ||
            (kind == MOUNT_MASK &&
             rules_cover(rules, rules->unmasks, (Candidate){"/", real + 1, folder_exists(real)})))
            continue;
        EACH (place, places) {
            const Mount *around = plan_mount_at(plan, *place);
            if (around->kind == MOUNT_SHARE && !around->device &&
                !(around->granted && folder_exists(around->source)))
                PUSH(&plan->mounts,
                     (Mount){kind, *place, .why = text_format("%s, %s", rule->text, rule->origin)});
        }
    }
    globfree(&found);
}

void masks_plan_elsewhere(Plan *plan, const Rules *rules) {
    EACH (rule, rules->masks)
        cover_matches(plan, rules, rule, MOUNT_MASK);
    EACH (rule, rules->denies)
        cover_matches(plan, rules, rule, MOUNT_DENY);
}
