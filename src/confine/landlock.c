#include "confine/landlock.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/doubt.h"

enum {
    EXECUTE = 1 << 0,
    WRITE_FILE = 1 << 1,
    READ_FILE = 1 << 2,
    READ_FOLDER = 1 << 3,
    TRUNCATE = 1 << 14,
    DEVICE_IOCTL = 1 << 15,
    CONNECT_UNIX = 1 << 16, /* needed only for sockets that were made outside the box */
    READING = EXECUTE | READ_FILE | READ_FOLDER,
    FOR_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | DEVICE_IOCTL | CONNECT_UNIX,
    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1,
};

typedef struct {
    int fd;
    uint64_t handled;
} Ruleset;

int landlock_abi(void) {
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, 1);
    /* A container's filter answers EPERM to calls that it does not know. */
    return abi >= 0 ? (int)abi : errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM ? 0 : -1;
}

static uint64_t file_rights(int abi) {
    int count = abi >= LANDLOCK_SOCKETS_ABI ? 17 : abi >= 5 ? 16 : abi >= 3 ? 15 : 14;
    return abi >= LANDLOCK_FILES_ABI ? (1ULL << count) - 1 : 0;
}

static bool ruleset_open(Ruleset *set, uint64_t handled, uint64_t scopes) {
    const uint64_t attributes[] = {handled, 0, scopes};
    set->handled = handled;
    set->fd = (int)syscall(SYS_landlock_create_ruleset, attributes, sizeof attributes, 0);
    return set->fd >= 0 || fail_errno("cannot make a Landlock ruleset");
}

static bool ruleset_allow(const Ruleset *set, int fd, uint64_t rights) {
    struct stat info;
    TRY(fd >= 0);
    if (fstat(fd, &info) == 0 && !S_ISDIR(info.st_mode))
        rights &= FOR_FILES;
    struct __attribute__((packed)) {
        uint64_t rights;
        int32_t fd;
    } rule = {rights & set->handled, fd};
    return syscall(SYS_landlock_add_rule, set->fd, 1, &rule, 0) == 0 ||
           fail_errno("cannot add a Landlock rule");
}

bool landlock_enter(int ruleset) {
    AUTO_CLOSE int fd = ruleset;
    return fd == LANDLOCK_NO_RULES || syscall(SYS_landlock_restrict_self, fd, 0) == 0 ||
           fail_errno("cannot enter Landlock");
}

static bool add_rules(const Ruleset *set, int root, LandlockRules rules) {
    EACH (rule, rules) {
        uint64_t rights = (rule->writes ? ~(uint64_t)CONNECT_UNIX : 0) |
                          (rule->reads ? READING : 0) | (rule->connects ? CONNECT_UNIX : 0);
        if (!(rights & set->handled))
            continue;
        AUTO_CLOSE int fd = root < 0 ? open(rule->path, O_PATH | O_CLOEXEC)
                                     : open_beneath(root, rule->path + 1, O_PATH, 0);
        if (fd < 0 && doubt_follows(errno))
            return fail_errno("cannot open %s for a Landlock rule", rule->path);
        if (fd >= 0 && !ruleset_allow(set, fd, rights))
            return fail_context("%s", rule->path);
    }
    return true;
}

bool landlock_box_rules(int abi, int root, LandlockRules rules, bool scopes, int *ruleset) {
    *ruleset = LANDLOCK_NO_RULES;
    if (!rules.count && !scopes)
        return true;
    Ruleset set;
    TRY(ruleset_open(&set, rules.count ? file_rights(abi) : 0,
                     scopes ? SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS : 0) &&
        add_rules(&set, root, rules));
    *ruleset = set.fd;
    return true;
}

bool landlock_enter_reading(Texts paths) {
    int abi = landlock_abi();
    if (abi < LANDLOCK_FILES_ABI)
        return abi >= 0 || fail_errno("cannot ask the kernel for Landlock");
    LandlockRules rules = {0};
    EACH (path, paths)
        PUSH(&rules, (LandlockRule){*path, .reads = true});
    Ruleset set;
    return ruleset_open(&set, file_rights(abi) & ~(uint64_t)CONNECT_UNIX,
                        abi >= LANDLOCK_SCOPES_ABI ? SCOPE_SIGNALS : 0) &&
           add_rules(&set, -1, rules) && landlock_enter(set.fd);
}
