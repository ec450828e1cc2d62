#include "verdicts/hiding.h"

#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/doubt.h"
#include "files/files.h"
#include "held/entries.h"
#include "held/stub.h"
#include "protect/masks.h"
#include "protect/own_files.h"
#include "review/base.h"
#include "review/frozen.h"
#include "verdicts/refusal.h"
#include "verdicts/unedited.h"

enum { CONTENT_MAX = 16 << 20 };

const Rule *hiding_rule(const Kept *kept, const char *path, bool *denies) {
    const Rule *rule = rules_hiding(rules_of(kept), (Candidate){kept->share->top, path}, denies);
    for (Finding known; !rule && path[0]; path = path_parent(path))
        if (masks_finding(kept->share, path, &known)) {
            rule = known.rule;
            *denies = known.kind == FOUND_DENY;
        }
    return rule;
}

/* NULL if the host has no file there. */
static const char *version_key(const Kept *kept, const char *path) {
    struct stat info;
    TRY(stat_beneath(kept->share->fd, path, &info));
    return text_format("%s %jd %s", stamp_of(&info), (intmax_t)info.st_size, real_path(kept, path));
}

static bool is_spared(const Kept *kept, const Rule *rule, const char *path) {
    return !masks_remember_path(kept->share, path) &&
           tracked_spares(&kept->judging->tracked, rule, real_path(kept, path));
}

/* As a built-in mask would have judged it when the draft began. */
static bool was_spared(const Review *review, const Layer *layer, const char *path) {
    const char *based = layer_lower(layer, path).file;
    return based && !base_is_blank(layer, path) &&
           (!stand_in_looks_secret(based) || frozen_tracked(review, path));
}

/* NULL unless the folder is a draft's. */
static const Layer *layer_of(const Kept *kept) {
    const Review *review = kept->judging->review;
    for (size_t i = 0; i < review->layer_count; i++)
        if (text_is(review->layers[i].top, kept->share->inside))
            return &review->layers[i];
    return NULL;
}

/* A draft has a tracked file as it was, whatever the user has put in or taken out since. */
static bool is_spared_here(const Kept *kept, const Rule *rule, const char *path) {
    const Layer *layer = layer_of(kept);
    return layer && rule->built_in && !masks_remember_path(kept->share, path) &&
                   !layer_rebased(layer, path, &(Version){0}) &&
                   frozen_tracked(kept->judging->review, path) &&
                   tracked_in_workspace(&kept->judging->tracked, real_path(kept, path))
               ? !base_is_blank(layer, path)
               : is_spared(kept, rule, path);
}

/* In a draft, a file that the host lacks is the box's, unless it began as a copy of the host's. */
static bool is_left_of_the_hosts(const Kept *kept, const Rule *rule, const char *path) {
    const Review *review = kept->judging->review;
    const Layer *layer = layer_of(kept);
    AUTO_CLOSE int seen = view_open(&kept->view, path);
    TRY(layer && seen >= 0 && !(rule->built_in && was_spared(review, layer, path)));
    const char *own = path_join(layer_tree(layer), path);
    Version given;
    return layer_rebased(layer, path, &given) && given.mode ? true
           : layer->copy || !file_exists(own)               ? layer_is_as_based(layer, path)
                                              : lgetxattr(own, "user.overlay.origin", NULL, 0) >= 0;
}

static void remember(Kept *kept, const Rule *rule, bool denies, const char *path,
                     const char *link) {
    if (masks_remember_file(kept->share, path))
        return;
    bool known = masks_remember_path(kept->share, path);
    masks_remember(kept->share, &(Finding){denies ? FOUND_DENY : FOUND_MASK, path, false, rule},
                   link);
    if (!masks_save(kept->share))
        summary_note(kept->judging->summary, error_text());
    kept->judging->rules_changed |= !known && link[0];
}

Hiding hiding_judge(Kept *kept, const char *path) {
    bool denies = false;
    const Rule *rule = hiding_rule(kept, path, &denies);
    Hiding hidden = denies ? DENIED : HIDDEN;
    struct stat info;
    if (!rule)
        return NO_MASK;
    if (!stat_beneath(kept->share->fd, path, &info))
        return (errno != ENOENT && errno != ENOTDIR) || is_left_of_the_hosts(kept, rule, path)
                   ? hidden
                   : NO_FILE;
    if (is_stub(&info) || S_ISDIR(info.st_mode))
        return NO_FILE;
    if (S_ISLNK(info.st_mode))
        return SPARED; /* it hides nothing itself */
    if (!denies && own_files_have(place_of(kept), rule, real_path(kept, path)))
        return BOXS_OWN;
    if (S_ISREG(info.st_mode) && is_spared_here(kept, rule, path)) {
        unedited_lift(kept, path);
        return info.st_size || texts_have(kept->planned->spared, path)
                   ? SPARED
                   : hidden; /* a key may be about to be written to it */
    }
    if (!S_ISREG(info.st_mode) || !unedited_show(kept, rule, path))
        remember(kept, rule, denies, path, "");
    return hidden;
}

bool hiding_bars_copy(Kept *kept, const char *path) {
    bool denies;
    HeldEntry entry;
    TRY(kept->share->guarded && hiding_rule(kept, path, &denies));
    if (!held_look(kept->share->held, path, &entry))
        return true;
    return entry.held && entry.copy && entry.has_base &&
           (!entry.host_is_base || hiding_judge(kept, path) >= HIDDEN);
}

void hiding_look_for_edits(Judging *judging) {
    for (Kept *kept = judging->first; kept; kept = kept->next)
        EACH (path, kept->planned->spared) {
            POOL_SCOPE;
            const char *key = version_key(kept, *path);
            if (!key ||
                (map_has(&judging->edits_seen, key) && !unedited_is_outdated(kept, *path)) ||
                view_covers(&kept->view, *path))
                continue;
            map_put(&judging->edits_seen, key, NULL);
            if (map_has(&kept->unedited, *path) ||
                tracked_has_secret_edit(&judging->tracked, real_path(kept, *path)))
                (void)hiding_judge(kept, *path);
        }
}

Verdict hiding_refuse(const Kept *kept, Hiding hiding, const char *path, int error) {
    const char *reason =
        unedited_is_shown(kept, path)
            ? "it has an uncommitted edit of yours, which git stash would set aside"
            : "it is masked";
    return hiding == DENIED ? refusal_of(kept, EACCES, "the use of", path, "it is denied", NULL)
                            : refusal_of(kept, error, "a change of", path, reason, "--unmask");
}

static Verdict refuse_as_hidden(const Kept *kept, Hiding hiding, int error, const char *deed,
                                const char *path) {
    return refusal_of(kept, error, deed, path, hiding == DENIED ? "it is denied" : "it is masked",
                      hiding == DENIED ? NULL : "--unmask");
}

/* The box can copy what is not hidden, as programs do on this error. */
Verdict hiding_refuse_link(Kept *kept, const char *path) {
    const char *deed = "a hard link to";
    Hiding hiding = view_covers(&kept->view, path) ? BOXS_OWN : hiding_judge(kept, path);
    return hiding >= HIDDEN ? refuse_as_hidden(kept, hiding, EXDEV, deed, path)
           : concern_may_hide(rules_of(kept), kept->concerns, (Entry){path, S_IFREG})
               ? refusal_of(kept, EXDEV, deed, path, "a mask matches its name", "--unmask")
               : refusal_of(kept, EXDEV, deed, path, "it is guarded", "--unguard");
}

Verdict hiding_run(Kept *kept, const char *path) {
    Hiding hiding = view_covers(&kept->view, path) ? BOXS_OWN : hiding_judge(kept, path);
    return hiding >= HIDDEN ? refuse_as_hidden(kept, hiding, EACCES, "the running of", path) : GO;
}

static Verdict give(const Kept *kept, const char *path, Bytes content) {
    int fd = memory_file(content);
    return fd < 0 ? refusal_failed(kept, path) : (Verdict){VERDICT_FILE, fd};
}

/* Making one takes a new reader. */
static Bytes dotenv_stand_in(const Kept *kept, const char *path) {
    Judging *judging = kept->judging;
    const char *key = version_key(kept, path);
    if (!key)
        return bytes_of("");
    if (map_has(&judging->dotenvs, key))
        return bytes_of(map_get(&judging->dotenvs, key));
    Bytes made = stand_in_of_dotenv(judging->protection->stand_ins, real_path(kept, path));
    if (!doubt_pending())
        map_put(&judging->dotenvs, key, duplicate(bytes_text(made)));
    return made;
}

Verdict hiding_stand_in(Kept *kept, const char *path, bool for_git) {
    bool denies;
    const Rule *rule = hiding_rule(kept, path, &denies);
    AUTO_CLOSE int seen = view_open(&kept->view, path);
    struct stat info;
    Bytes tracked;
    if (unedited_is_shown(kept, path))
        return COVERED;
    if (!for_git || concern_git_folder_of(kept->concerns, path))
        return view_has_mount(&kept->view, path)
                   ? COVERED
                   : give(kept, path,
                          stand_in_is_dotenv(rule) ? dotenv_stand_in(kept, path) : bytes_of(""));
    /* git reads as many bytes as it was told that the file has. */
    if (seen >= 0 && fstat(seen, &info) == 0 &&
        tracked_content(&kept->judging->tracked, real_path(kept, path), &tracked) &&
        tracked.size == (size_t)info.st_size)
        return give(kept, path, tracked);
    return refusal_of(kept, EACCES, "git's reading of", path,
                      "it is masked, and its stand-in must not be committed", "--unmask");
}

Verdict hiding_follow(Kept *kept, const char *path) {
    bool denies = false;
    const char *link = real_path(kept, path), *end = path_resolve(link, NULL);
    const Rule *rule = hiding_rule(kept, path, &denies);
    if (!rule || !end || view_cover(&kept->view, path) || !link_target(kept->share->fd, path) ||
        (rule->built_in && folder_exists(end)))
        return GO;
    EACH (holder, kept->judging->protection->shared) {
        Kept there = {kept->judging, &holder->share};
        const char *rest = path_below(end, holder->share.top);
        if (rest && rest[0] && !masks_remember_path(there.share, rest) &&
            (denies || !own_files_have(place_of(kept), rule, end)) &&
            !is_spared(&there, rule, rest))
            remember(&there, rule, denies, rest, link);
    }
    return kept->judging->rules_changed ? (Verdict){VERDICT_NEW_RULES} : GO;
}

static void add_exclude(const Kept *kept, const char *path, const char *top, Buffer *out) {
    const char *rest = path_below(path_join(kept->share->inside, path), top);
    if (rest && rest[0] && !strchr(rest, '\n'))
        buffer_format(out, "\n/%s", glob_quote(rest));
}

/* The user may have made a secret file since the start, which nothing has opened yet. The folders
 * below the top are worth a walk only when git is about to change its index. */
static void look_for_new(Kept *kept, const char *top) {
    const char *folder = path_below(top, kept->share->inside), *git_dir, *common;
    PathSearch search = {rules_of(kept), kept->share, SEARCH_BUDGET};
    Texts names = {0}, paths = {0};
    if (!folder)
        return;
    if (place_git_dirs(real_path(kept, folder), &git_dir, &common) &&
        file_exists(path_join(git_dir, "index.lock")))
        search_walk(&search, folder);
    EACH (finding, search.findings)
        if (finding->kind == FOUND_MASK || finding->kind == FOUND_DENY)
            PUSH(&paths, finding->path);
    ignore(files_names(kept->share->fd, folder, &names));
    EACH (name, names)
        PUSH(&paths, path_join(folder, *name));
    EACH (path, paths)
        if (!masks_remember_path(kept->share, *path) && !view_cover(&kept->view, *path))
            (void)hiding_judge(kept, *path);
}

static void look_everywhere(const Judging *judging, const char *top) {
    for (Kept *each = judging->first; each; each = each->next)
        look_for_new(each, top);
}

static void add_excludes(const Judging *judging, const char *top, Buffer *out) {
    for (Kept *each = judging->first; each; each = each->next) {
        EACH (masked, each->share->masked)
            if (masks_remember_path(each->share, masked->key) &&
                !view_cover(&each->view, masked->key))
                add_exclude(each, masked->key, top, out);
        EACH (entry, each->view.covers) {
            const Cover *cover = entry->value;
            if (cover->mounted && !cover->inode && view_has_mount(&each->view, entry->key))
                add_exclude(each, entry->key, top, out);
        }
    }
}

void hiding_make_excludes(const Kept *kept, const char *git_folder, const char *top) {
    AUTO_BUFFER Buffer added = {0};
    if (concern_is_git_folder(kept->concerns, git_folder)) {
        look_everywhere(kept->judging, top);
        add_excludes(kept->judging, top, &added);
    }
    AUTO_CLOSE int folder = added.size ? view_open(&kept->view, git_folder) : -1;
    if (folder < 0)
        return;
    TOUCHING(kept, path_join(git_folder, "info"));
    (void)touching_begin(kept, path_join(git_folder, "info/exclude"));
    AUTO_CLOSE int info = make_beneath(folder, "info", 0777);
    AUTO_CLOSE int list =
        info < 0 ? -1 : open_quietly(info, "exclude", O_WRONLY | O_CREAT | O_EXCL, 0666);
}

static bool read_list(const Kept *kept, const char *path, Buffer *out) {
    AUTO_CLOSE int list = view_open(&kept->view, path);
    AUTO_CLOSE int content = list < 0 ? -1 : open(fd_path(list), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return content >= 0 && read_all(content, CONTENT_MAX, out);
}

static Verdict give_longer(const Kept *kept, const char *path, const char *top, Buffer *list) {
    size_t size = list->size;
    add_excludes(kept->judging, top, list);
    if (list->size == size)
        return GO;
    buffer_add_byte(list, '\n');
    return give(kept, path, buffer_bytes(list));
}

Verdict hiding_excludes(const Kept *kept, const char *path, const char *top) {
    AUTO_BUFFER Buffer list = {0};
    look_everywhere(kept->judging, top);
    return read_list(kept, path, &list) ? give_longer(kept, path, top, &list) : GO;
}

Verdict hiding_ignores(const Kept *kept, const char *path) {
    AUTO_BUFFER Buffer list = {0};
    bool denies;
    return !hiding_rule(kept, path, &denies) && read_list(kept, path, &list) &&
                   bytes_contain(buffer_bytes(&list), bytes_of("!"))
               ? give_longer(kept, path, path_parent(path_join(kept->share->inside, path)), &list)
               : GO;
}
