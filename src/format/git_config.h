/* git's config files. The reader takes a strict subset, so that what it accepts git reads alike. */
#pragma once

#include "base/text.h"

enum { GIT_CONFIG_MAX = 1 << 20 };

typedef struct {
    const char *section, *name; /* in lower case */
    const char *subsection;     /* NULL if there is none */
    const char *value;          /* NULL for a bare name, which means true */
} GitSetting;
typedef LIST(GitSetting) GitConfig;

MUST_USE bool git_config_parse(Bytes text, GitConfig *out);
char *git_config_write(GitConfig config);
/* "section.subsection.name". */
const char *git_setting_key(const GitSetting *setting);
/* The last value of a key, or NULL. */
const char *git_config_get(GitConfig config, const char *key);
