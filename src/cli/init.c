/* hako init */
#include "cli/cli.h"

static const char template[] =
    "# hako's policy for this project. `hako explain` shows the box that it gives.\n"
    "# After a change, `hako trust` accepts it; until then it can only tighten.\n"
    "\n"
    "[files]\n"
    "# read = [\"~/notes\"]\n"
    "# write = [\"../shared-lib\"]\n"
    "\n"
    "[env]\n"
    "# pass = [\"CI\"]\n"
    "\n"
    "[network]\n"
    "# allow = [\"example.com\", \"*.example.org\", \"db.example.net:5432\"]\n"
    "\n"
    "[limits]\n"
    "# time = \"2h\"\n"
    "# memory = \"8G\"\n";

bool cli_init(Texts words, int *status) {
    const char *yes = NULL;
    Place place;
    *status = 0;
    TRY(cli_place(words, (Option[]){{"--yes", NULL, &yes}, {0}}, &place, NULL));
    const char *path = path_join(place.workspace, PROJECT_POLICY);
    struct stat info;
    if (lstat(path, &info) == 0)
        return fail("%s exists already, and was left as it is: edit it, then run hako trust", path);
    AUTO_CLOSE int fd = open_beneath(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0666);
    TRY(fd >= 0);
    if (!write_all(fd, bytes_of(template))) {
        unlink(path);
        return fail_context("%s", path);
    }
    cli_print("Wrote %s. Edit it, then run: hako trust", path);
    return true;
}
