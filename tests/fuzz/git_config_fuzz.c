#include "fuzz.h"

#include "format/git_config.h"

FUZZ(input) {
    GitConfig config, again;
    if (!git_config_parse(input, &config))
        return;
    REQUIRE(git_config_parse(bytes_of(git_config_write(config)), &again) &&
            again.count == config.count);
    for (size_t i = 0; i < config.count; i++)
        REQUIRE(text_is(git_setting_key(&config.at[i]), git_setting_key(&again.at[i])) &&
                text_is(config.at[i].value, again.at[i].value));
}
