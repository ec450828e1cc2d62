#include "unit.h"

#include <errno.h>
#include <sys/wait.h>

#include "base/io.h"
#include "box/landlock.h"
#include "gateway/confine.h"

enum { READS = 1, WRITES = 2, FORKS = 4, EXECUTES = 8, REMOVES = 16, READS_SYSTEM = 32 };

static int abilities(const char *file) {
    int found = (open(file, O_RDONLY) >= 0 ? READS : 0) | (open(file, O_WRONLY) >= 0 ? WRITES : 0) |
                (open("/etc/passwd", O_RDONLY) >= 0 ? READS_SYSTEM : 0);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    execl("", "", NULL); /* ENOENT shows that the call itself got through */
    found |= (errno == ENOENT ? EXECUTES : 0) | (child > 0 ? FORKS : 0);
    return found | (unlink(file) == 0 ? REMOVES : 0);
}

static int abilities_of_a_child(bool confined) {
    char file[] = "/tmp/hako-confine-XXXXXX";
    AUTO_CLOSE int fd = mkstemp(file);
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(confined && !gateway_confine(false) ? 255 : abilities(file));
    assert_true(fd >= 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
    unlink(file);
    return WEXITSTATUS(status);
}

TEST(the_gateway_can_only_read_the_system) {
    assert_int_equal(abilities_of_a_child(false),
                     READS | WRITES | FORKS | EXECUTES | REMOVES | READS_SYSTEM);
    if (landlock_abi() < LANDLOCK_FILES_ABI) {
        print_message("this kernel's Landlock cannot confine files\n");
        skip();
    }
    assert_int_equal(abilities_of_a_child(true), READS_SYSTEM);
}

RUN(CASE(the_gateway_can_only_read_the_system))
