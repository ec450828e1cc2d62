#include "broker/judging.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/message.h"
#include "broker/kin.h"
#include "broker/process.h"
#include "broker/walking.h"
#include "files/files.h"
#include "format/fold.h"
#include "held/stub.h"

static const Concerns *share_of(const FileRequest *request, const Spot *spot) {
    return &request->areas->shares.at[spot->area];
}

/* The host takes a mount away by replacing the file under it. */
static int bind_to_cover(FileRequest *request, Spot *spot) {
    int result = spot->inside ? walking_bind_to_cover(request, spot) : 0;
    if (spot->inside)
        return result ? result : GO_AHEAD;
    close_fd(&spot->file);
    spot->file = open_quietly(share_of(request, spot)->fd, spot->path, O_PATH | O_NOFOLLOW, 0);
    if (spot->file < 0 || statx(spot->file, "", AT_EMPTY_PATH, STATX_MODE, &spot->info) < 0)
        return errno == ENOENT ? AGAIN : errno;
    return spot->info.stx_attributes & STATX_ATTR_MOUNT_ROOT ? GO_AHEAD : AGAIN;
}

int judging_ask(FileRequest *request, BrokerQuestion question, Spot *spot,
                Particulars particulars) {
    AUTO_MESSAGE Message verdict = {0};
    Texts fields =
        TEXTS(number_field(spot->area < 0 ? 0 : (uint64_t)spot->area), spot->path,
              particulars.detail ? particulars.detail : "", number_field(particulars.mode));
    if (!message_send_fds(request->questions, (uint8_t)question, fields, particulars.fd,
                          particulars.fd != NULL))
        return EIO;
    if (!message_receive(request->questions, &verdict))
        kin_give_up(request); /* a later question would get this one's verdict */
    request->has_asked = true;
    request->removed_names = message_number(&verdict, VERDICT_REMOVED_NAMES);
    request->copied_names = message_number(&verdict, VERDICT_COPIED_NAMES);
    switch (verdict.type) {
    case VERDICT_GO:
        return GO_AHEAD;
    case VERDICT_COVERED:
        return bind_to_cover(request, spot);
    case VERDICT_FILE:
        close_fd(&spot->file);
        spot->file = message_take_fd(&verdict, 0);
        spot->type = S_IFREG;
        return spot->file < 0 ? EIO : GO_AHEAD;
    case VERDICT_AGAIN:
        return AGAIN;
    case VERDICT_NEW_RULES:
        return NEEDS_RULES;
    default:
        return (int)message_number(&verdict, VERDICT_VALUE);
    }
}

static int ask_leave(FileRequest *request, BrokerQuestion question, Spot *spot,
                     Particulars particulars) {
    int result = judging_ask(request, question, spot, particulars);
    return result == GO_AHEAD ? 0 : result ? result : EIO;
}

int judging_tell(FileRequest *request, BrokerQuestion question, Spot *spot, const char *detail) {
    const char *where = areas_path_of(request->areas, spot->folder < 0 ? spot->file : spot->folder);
    Spot named = {.path = path_join(where ? where : "/", spot->name)};
    return ask_leave(request, question, &named, (Particulars){detail});
}

static int check_rules(FileRequest *request, const Spot *spot) {
    if (!request->rules)
        return NEEDS_RULES;
    if (!share_of(request, spot)->walked)
        return NEEDS_WALK;
    Spot last = {.area = spot->area, .path = spot->name};
    return spot->path ? 0 : ask_leave(request, ASK_TOO_LONG, &last, (Particulars){0});
}

static bool may_hide(const FileRequest *request, const Spot *spot, mode_t type) {
    return !S_ISDIR(type) &&
           concern_may_hide(request->rules, share_of(request, spot), (Entry){spot->path, type});
}

/* Whoever had a draft open would have the masked or guarded file that it becomes. */
static int refuse_draft(FileRequest *request, Spot *spot) {
    return files_is_draft(path_name(spot->path))
               ? ask_leave(request, ASK_DRAFT, spot, (Particulars){0})
               : 0;
}

int judging_link(FileRequest *request, Spot *link) {
    int result = link->area < 0 ? 0 : check_rules(request, link);
    return result || link->area < 0 || !may_hide(request, link, S_IFLNK)
               ? result
               : ask_leave(request, ASK_FOLLOW, link, (Particulars){0});
}

int judging_run(FileRequest *request, Spot *spot) {
    int result = spot->area < 0 ? 0 : check_rules(request, spot);
    return result || spot->area < 0 || !may_hide(request, spot, spot->type)
               ? result
               : ask_leave(request, ASK_RUN, spot, (Particulars){0});
}

/* Only when git opens it for its patterns does it refuse a link. */
int judging_ignores(FileRequest *request, Spot *spot, int flags) {
    return flags & O_NOFOLLOW && spot->area >= 0 && S_ISREG(spot->type) &&
                   text_is(spot->name, ".gitignore") && process_git_folder(request)[0]
               ? ask_leave(request, ASK_IGNORES, spot, (Particulars){0})
               : 0;
}

/* What git reads before it looks at the work tree. Its config comes before its look for excludes.
 */
static bool prepares_git(const Spot *spot) {
    return text_ends_with(spot->path, "info/exclude") ||
           (text_among(spot->name, "config index") &&
            faccessat(spot->folder, "HEAD", F_OK, 0) == 0 &&
            (text_is(spot->name, "index") || faccessat(spot->folder, "info/exclude", F_OK, 0) < 0));
}

/* The host takes the mount of the box's copy away by replacing the file under it. */
static bool may_have_copy(const FileRequest *request, const Spot *spot) {
    return request->copied_names & broker_name_bit(spot->name) &&
           concern_guards(request->rules, share_of(request, spot), (Entry){spot->path, spot->type});
}

int judging_read(FileRequest *request, Spot *spot) {
    if (spot->area < 0 || S_ISDIR(spot->type))
        return 0;
    int result = check_rules(request, spot);
    if (result || (result = refuse_draft(request, spot)) ||
        !(may_hide(request, spot, spot->type) ||
          spot->info.stx_attributes & STATX_ATTR_MOUNT_ROOT ||
          spot->info.stx_mtime.tv_sec == STUB_SECONDS || prepares_git(spot) ||
          may_have_copy(request, spot)))
        return result;
    if ((result = spot_bind(spot)))
        return result;
    return ask_leave(request, ASK_READ, spot,
                     (Particulars){process_git_folder(request), .fd = &spot->file});
}

/* What a path means depends on the folders above it, which another box could move between the
 * judgement and the deed. So a change shares a lock that a move takes for itself. */
static int lock_share(FileRequest *request, const Spot *spot, short type) {
    struct flock range = {
        type, .l_start = (off_t)(bytes_hash(bytes_of(share_of(request, spot)->top)) >> 2),
        .l_len = 1};
    if (type == F_WRLCK)
        judging_end(request); /* two that both kept their part would wait for each other */
    else if (request->locked)
        return 0;
    request->locked = true;
    return fcntl(request->lock, F_OFD_SETLKW, &range) == 0 ? 0 : errno;
}

void judging_end(FileRequest *request) {
    if (request->locked)
        fcntl(request->lock, F_OFD_SETLK, &(struct flock){F_UNLCK});
    request->locked = false;
}

/* The folder may have moved before the lock was had, or something else have got the name. */
static int lock_in_place(FileRequest *request, const Spot *spot, short type) {
    int result = lock_share(request, spot, type);
    if (result || spot->folder < 0 || spot->covered || text_among(spot->name, ". .. /"))
        return result;
    struct stat there;
    if (fstatat(spot->folder, spot->name, &there, AT_SYMLINK_NOFOLLOW) < 0)
        there.st_mode = 0;
    if ((there.st_mode & S_IFMT) != spot->type)
        return AGAIN;
    const char *now = areas_path_of(request->areas, spot->folder);
    return now && text_is(
                      path_below(path_join(now, spot->name), request->areas->insides[spot->area]),
                      spot->path)
               ? 0
               : AGAIN;
}

/* Reading the state of a repository writes no more than its index. */
static bool is_index(const Spot *spot) {
    return spot->path && text_among(spot->name, "index index.lock") &&
           strstr(text_format("/%s", spot->path), "/.git/");
}

int judging_be_alone(FileRequest *request, const Spot *spot) {
    int result = check_rules(request, spot);
    return result || !share_of(request, spot)->guarded ? result
                                                       : lock_in_place(request, spot, F_WRLCK);
}

static int announce_git_folder(FileRequest *request, const Spot *spot) {
    Spot folder = {.area = spot->area,
                   .path = concern_git_folder_of(share_of(request, spot), spot->path)};
    const char *key = folder.path ? text_format("%d %s", spot->area, folder.path) : NULL;
    if (!key || map_has(request->announced, key))
        return 0;
    int result = ask_leave(request, ASK_HISTORY, &folder, (Particulars){0});
    if (!result)
        map_put(request->announced, key, NULL);
    return result;
}

static int check_signs(FileRequest *request) {
    uint64_t now = signs_now(&request->signs, request->rules, request->areas->shares);
    int result = now == request->signs.told
                     ? 0
                     : ask_leave(request, ASK_LATE_GUARDS, &(Spot){.path = ""}, (Particulars){0});
    if (!result)
        request->signs.told = now;
    return result;
}

/* The first loss in such a folder is told too. */
static const char *left_out_key(const Spot *spot, const char *folder) {
    return text_format("%d %d %s", spot->area, spot->deed != DEED_NAME && spot->type, folder);
}

static bool is_left_out(const FileRequest *request, const Spot *spot) {
    const char *folder = spot->path;
    do
        if (map_has(request->left_out, left_out_key(spot, folder = path_parent(folder))))
            return true;
    while (folder[0]);
    return false;
}

/* A checkpoint saves what is there first. */
static int announce_deed(FileRequest *request, Spot *spot) {
    bool has_other_names =
        spot->deed == DEED_WRITE && S_ISREG(spot->type) && spot->info.stx_nlink > 1;
    if (!has_other_names && is_left_out(request, spot))
        return 0;
    int result = judging_ask(request, ASK_TOUCH, spot, (Particulars){.mode = spot->deed});
    request->touched |= result == GO_AHEAD || has_other_names;
    if (result == GO_AHEAD && spot->deed == DEED_WRITE && spot->lives_on)
        return ESTALE;
    if (result >= TOUCH_LEFT_OUT && (size_t)(result - TOUCH_LEFT_OUT) <= strlen(spot->path))
        map_put(
            request->left_out,
            left_out_key(spot, bytes_text(bytes_at(spot->path, (size_t)(result - TOUCH_LEFT_OUT)))),
            NULL);
    return result == GO_AHEAD || result >= TOUCH_LEFT_OUT ? 0 : result;
}

void judging_done(FileRequest *request, bool opened) {
    if (request->touched)
        ignore(judging_ask(request, ASK_TOUCHED, &(Spot){.path = ""},
                           (Particulars){opened ? "1" : ""}));
    request->touched = false;
}

static int prepare_in_guarded(FileRequest *request, Spot *spot, mode_t type) {
    bool makes_head = (!spot->type || S_ISSOCK(spot->type)) && !S_ISDIR(type) && !S_ISSOCK(type) &&
                      name_is(spot->name, "head") &&
                      !concern_is_git_folder(share_of(request, spot), path_parent(spot->path));
    int result = is_index(spot) ? 0 : check_signs(request);
    if (!result && !is_index(spot))
        result = announce_git_folder(request, spot);
    if (!result && !spot->type && now_ms() >= request->making_until_ms) {
        request->making_until_ms = now_ms() + MAKING_MS / 2;
        result = ask_leave(request, ASK_MAKING, spot, (Particulars){0});
    }
    if (result || (result = lock_in_place(request, spot, makes_head ? F_WRLCK : F_RDLCK)))
        return result;
    if (makes_head && (result = ask_leave(request, ASK_HEAD, spot, (Particulars){0})))
        return result;
    return announce_deed(request, spot);
}

/* A path can cease to be guarded while its removal is held. Only O_PATH finds what is there. */
static bool is_shown_as_removed(const FileRequest *request, const Spot *spot) {
    if (spot->inside)
        return spot->covered && !spot->type;
    TRY(!spot->type && request->removed_names & broker_name_bit(spot->name));
    AUTO_CLOSE int shown = openat(spot->folder, spot->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    return shown >= 0 && fstat(shown, &info) < 0 && errno == ENOENT;
}

/* The supervisor is to refuse such a change, and to say why. */
static bool may_be_masked(const FileRequest *request, const Spot *spot) {
    return spot->covered && spot->area >= 0 &&
           (!request->rules || may_hide(request, spot, spot->type));
}

/* An overlay cannot copy up a file of root's, whom the box does not know. So before a change, a
 * copy of the box's own takes its place. One that the box may not read, such as a lock, is empty.
 */
static bool adopt(const FileRequest *request, const Spot *spot) {
    struct stat info;
    TRY((S_ISREG(spot->type) || S_ISLNK(spot->type)) && spot->deed != DEED_REMOVE &&
        spot->folder >= 0 && !(spot->info.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
        areas_is_layered(request->areas, spot->mount) &&
        fstatat(spot->folder, spot->name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
        (info.st_uid != geteuid() || info.st_gid != getegid()));
    AUTO_CLOSE int content = open_quietly(spot->folder, spot->name, O_RDONLY, 0);
    const char *target = S_ISLNK(spot->type) ? link_target(spot->folder, spot->name) : NULL;
    return (content >= 0 || target || errno == EACCES) &&
           files_put((NewFile){content, target, info.st_mode}, spot->folder, spot->name);
}

int judging_prepare(FileRequest *request, Spot *spot, mode_t type, bool *kept) {
    *kept = false;
    if (ioctl(request->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &request->call.id) < 0)
        return EINTR; /* what was read may have been another process's */
    if (spot->read_only && !may_be_masked(request, spot))
        return EROFS;
    if (spot->area == AREA_PLAIN && adopt(request, spot))
        return AGAIN;
    if (spot->area < 0)
        return !spot->type && S_ISREG(type) && text_is(spot->name, ".git")
                   ? judging_tell(request, ASK_POINTER, spot, "")
                   : 0;
    int result = check_rules(request, spot);
    const Concerns *share = share_of(request, spot);
    if (result || (result = refuse_draft(request, spot)) ||
        (share->guarded && (result = prepare_in_guarded(request, spot, type))))
        return result;
    *kept = may_hide(request, spot, type) || is_shown_as_removed(request, spot) ||
            concern_may_steer(request->rules, share, (Entry){spot->path, type}) ||
            concern_guards(request->rules, share, (Entry){spot->path, type});
    /* The supervisor may have more rights than the box. */
    return *kept && spot->folder >= 0 && !S_ISDIR(spot->type) &&
                   faccessat(spot->folder, ".", W_OK, 0) < 0 && (errno != EACCES || !spot->type)
               ? errno
               : 0;
}

int judging_change(FileRequest *request, Spot *spot) {
    bool kept;
    int result = judging_prepare(request, spot, spot->type, &kept);
    if (result || !kept || S_ISDIR(spot->type) || (result = spot_bind(spot)))
        return result;
    result = ask_leave(request, ASK_CHANGE, spot, (Particulars){.fd = &spot->file});
    return result || !spot->read_only ? result : EROFS;
}
