/* What lock files and database settings suggest, at the top of the workspace and one folder down.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/proposal.h"
#include "policy/network.h"

enum { FOLDERS_MAX = 200 };

static const struct {
    const char *group, *files;
} ecosystems[] = {
    {"@npm", "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb "
             "package.json"},
    {"@pypi", "uv.lock poetry.lock pdm.lock Pipfile.lock pylock.toml requirements.txt "
              "pyproject.toml"},
    {"@conda", "conda-lock.yml pixi.lock environment.yml environment.yaml"},
    {"@crates", "Cargo.lock Cargo.toml"},
    {"@go", "go.sum go.mod"},
    {"@maven", "pom.xml gradle.lockfile build.gradle build.gradle.kts"},
    {"@rubygems", "Gemfile.lock Gemfile"},
};

static const struct {
    const char *name, *schemes, *variables;
    uint16_t port;
} databases[] = {
    {"PostgreSQL", "postgres postgresql", "PGPORT POSTGRES_PORT", 5432},
    {"MySQL", "mysql mysql2 mariadb", "MYSQL_PORT", 3306},
    {"Redis", "redis valkey", "REDIS_PORT", 6379},
    {"MongoDB", "mongodb", "MONGO_PORT MONGODB_PORT", 27017},
    {"a database", "", "DB_PORT DATABASE_PORT", 0},
};

#define COMPOSE_FILES "compose.yaml compose.yml docker-compose.yaml docker-compose.yml"
#define SETTINGS_FILES                                                                             \
    ".env .env.local .env.development .env.test .env.example .env.sample database.yml "            \
    "schema.prisma alembic.ini"

static Texts project_files(const Proposal *proposal) {
    const char *top = proposal->place->workspace;
    Texts files = {0}, tops = folder_names(top);
    EACH (name, tops)
        PUSH(&files, *name);
    size_t entered = 0;
    EACH (folder, tops) {
        if (**folder == '.' || text_among(*folder, "node_modules vendor") || entered == FOLDERS_MAX)
            continue;
        AUTO_CLOSE int dir =
            open_beneath(AT_FDCWD, path_join(top, *folder), O_RDONLY | O_DIRECTORY, 0);
        Texts names = {0};
        entered += dir >= 0 && folder_list(dir, &names);
        EACH (name, names)
            PUSH(&files, path_join(*folder, *name));
    }
    return files;
}

void propose_packages(Proposal *proposal) {
    Texts files = project_files(proposal);
    for (size_t i = 0; i < COUNT(ecosystems); i++)
        EACH (file, files)
            if (text_among(path_name(*file), ecosystems[i].files)) {
                proposal_allow(proposal, ecosystems[i].group, *file);
                break;
            }
}

static uint64_t port_in_url(const char *word, size_t kind) {
    const char *url = text_after(word, "jdbc:") ? word + 5 : word, *rest = strstr(url, "://");
    TRY(rest && text_among(bytes_text(bytes_at(url, strcspn(url, "+:"))), databases[kind].schemes));
    rest = strrchr(rest, '@') ? strrchr(rest, '@') + 1 : rest + 3;
    const char *host;
    uint16_t port;
    TRY(authority_parse(bytes_at(rest, strcspn(rest, "/?")), &host, &port) &&
        text_among(host, LOCALHOST_NAMES));
    return port ? port : databases[kind].port;
}

/* Compose's "[ADDRESS:]HOST_PORT:PORT", where HOST_PORT may be ${NAME:-NUMBER}. */
static uint64_t port_in_mapping(const char *word, size_t kind) {
    const char *end = strrchr(word, ':');
    TRY(end && databases[kind].port && strtoul(end + 1, NULL, 10) == databases[kind].port);
    while (end > word && end[-1] == '}')
        end--;
    while (end > word && isdigit((unsigned char)end[-1]))
        end--;
    return strtoul(end, NULL, 10);
}

static void read_line(Proposal *proposal, const char *file, const char *line) {
    char *spaced = text_copy(line);
    bool compose = text_among(path_name(file), COMPOSE_FILES);
    for (char *c = spaced; (c = strpbrk(c, compose ? "\t\r\"'=,[]" : "\t\r\"'="));)
        *c = ' ';
    Texts words = text_split(spaced, ' ');
    for (size_t i = 0; i < words.count && words.at[i][0] != '#'; i++)
        for (size_t kind = 0; kind < COUNT(databases); kind++) {
            uint64_t port =
                compose ? port_in_mapping(words.at[i], kind) : port_in_url(words.at[i], kind);
            if (!compose && i && text_among(words.at[i - 1], databases[kind].variables))
                port = strtoul(words.at[i], NULL, 10);
            if (port)
                proposal_host_port(proposal, port,
                                   text_format("%s, according to %s", databases[kind].name, file));
        }
}

void propose_databases(Proposal *proposal) {
    Texts files = project_files(proposal);
    EACH (file, files) {
        const char *text = text_among(path_name(*file), COMPOSE_FILES " " SETTINGS_FILES)
                               ? proposal_read(proposal, *file)
                               : NULL;
        Texts lines = text_split(text ? text : "", '\n');
        EACH (line, lines)
            read_line(proposal, *file, *line);
    }
}
