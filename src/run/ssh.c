#include "run/ssh.h"

#include <stdlib.h>
#include <string.h>

#include "base/unix_socket.h"
#include "box/writable.h"
#include "format/ssh_agent.h"
#include "run/box_sockets.h"
#include "run/clients.h"
#include "workspace/git_user.h"

#define SOCKET_NAME "ssh-agent"

/* git is given the public key itself, since the file that the user's settings name is not inside.
 */
static void plan_signing(Plan *plan) {
    const Place *place = &plan->request->place;
    Texts files = git_user_files(place);
    GitConfig config = {0};
    if (place->git_dir)
        PUSH(&files, path_join(place->repository, "config"));
    EACH (file, files) {
        GitConfig one = git_user_read(*file);
        EACH (setting, one)
            PUSH(&config, *setting);
    }
    const char *key = git_config_get(config, "user.signingkey");
    if (!key || !text_is(git_config_get(config, "gpg.format"), "ssh"))
        return;
    const char *path = git_user_path(place, place->home, key);
    const char *public =
        file_text(AT_FDCWD, text_ends_with(path, ".pub") ? path : text_format("%s.pub", path));
    if (public &&
        (text_after(public, "ssh-") || text_after(public, "ecdsa-") || text_after(public, "sk-")))
        clients_set_git(plan, "user.signingkey",
                        text_format("key::%.*s", (int)strcspn(public, "\r\n"), public), "--ssh");
    Texts switches = TEXTS("commit.gpgsign", "tag.gpgsign");
    EACH (name, switches)
        if (git_config_get(config, *name))
            clients_set_git(plan, *name, git_config_get(config, *name), "--ssh");
}

bool ssh_plan(Plan *plan) {
    const char *agent = getenv("SSH_AUTH_SOCK");
    Links links = {0};
    if (!policy_number(&plan->request->policy, BOX_SSH))
        return true;
    if (!agent || agent[0] != '/' || !path_resolve(agent, &links)) {
        error_set("--ssh needs an ssh-agent, and SSH_AUTH_SOCK names none");
        return fail_mend("start one and add your key: eval \"$(ssh-agent)\" && ssh-add");
    }
    TRY(writable_check_links(plan, agent, links));
    plan_set(plan, "SSH_AUTH_SOCK", box_sockets_plan(plan, SOCKET_NAME), "--ssh");
    const char *known = path_join(plan->request->place.home, ".ssh/known_hosts"),
               *hosts = file_text(AT_FDCWD, known);
    if (hosts && !plan_shows(plan, known))
        PUSH(&plan->mounts, (Mount){MOUNT_FILE, known, .content = bytes_of(hosts), .why = "--ssh"});
    plan_signing(plan);
    return true;
}

static bool read_exactly(int fd, size_t size, Buffer *out) {
    TRY(!size || recv(fd, buffer_reserve(out, size), size, MSG_WAITALL) == (ssize_t)size);
    out->size += size;
    return true;
}

/* With its length in front. */
static bool read_message(int fd, Buffer *out) {
    uint32_t size;
    buffer_drop(out, out->size);
    TRY(read_exactly(fd, 4, out));
    Bytes length = buffer_bytes(out);
    return take_number(&length, 4, &size) && size <= SSH_AGENT_MESSAGE_MAX &&
           read_exactly(fd, size, out);
}

static void serve(int client) {
    static const uint8_t failure[] = {0, 0, 0, 1, SSH_AGENT_FAILURE};
    AUTO_CLOSE int agent = unix_connect(getenv("SSH_AUTH_SOCK"), SOCK_STREAM);
    AUTO_BUFFER Buffer message = {0};
    while (agent >= 0 && read_message(client, &message)) {
        bool passes = ssh_agent_request_passes(bytes_after(buffer_bytes(&message), 4));
        if ((passes &&
             !(write_all(agent, buffer_bytes(&message)) && read_message(agent, &message))) ||
            !write_all(client, passes ? buffer_bytes(&message) : bytes_at(failure, sizeof failure)))
            return;
    }
}

bool ssh_start(const Plan *plan, const Box *box) {
    return !policy_number(&plan->request->policy, BOX_SSH) ||
           box_sockets_serve(box, SOCKET_NAME, serve);
}
