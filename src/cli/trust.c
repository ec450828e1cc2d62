/* hako trust */
#include "cli/cli.h"
#include "format/json.h"
#include "policy/file.h"

/* What the file would do beyond tightening, a line each. */
static Texts loosenings(const Policy *layer) {
    Policy tightening = {0}, rest = {0};
    Texts lines = {0};
    trust_divide(layer, &tightening, &rest);
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        EACH (item, settings[id].effect == LOWERS ? layer->of[id] : rest.of[id]) {
            const char *value = settings[id].type == TYPE_VARIABLE
                                    ? text_format("%s=%s", item->text, item->second)
                                    : value_text(id, item);
            PUSH(&lines, text_format("%s: %s (%s)", settings[id].key, value, settings[id].help));
        }
    return lines;
}

bool cli_trust(Texts words, int *status) {
    const char *yes = NULL, *revoke = NULL, *json = NULL;
    Place place;
    Bytes content;
    Policy layer = {0};
    *status = 0;
    TRY(cli_place(
        words,
        (Option[]){
            {"--yes", NULL, &yes}, {"--revoke", NULL, &revoke}, {"--json", NULL, &json}, {0}},
        &place, NULL));
    const char *path = path_join(place.workspace, PROJECT_POLICY);
    if (revoke) {
        TRY(trust_revoke(&place));
        cli_print("%s is no longer trusted.", path);
        return true;
    }
    TRY(trust_read_file(&place, &content));
    if (!content.data)
        return fail("there is no %s to trust; hako init writes one", path);
    TRY(policy_parse(content, path, (Anchors){place.home, place.workspace}, &layer, NULL));
    Texts lines = loosenings(&layer);
    bool trusted = trust_check(&place, content) == TRUST_GIVEN;
    if (json) {
        TRY(!yes || trust_give(&place, content));
        json_print(json_pack("{so sb so}", "file", json_text(path), "trusted", trusted || yes,
                             "loosens", json_texts(lines)));
        return true;
    }
    cli_print("%s %s", path,
              lines.count ? "asks for more than an untrusted file gets:"
                          : "only tightens the box.");
    EACH (line, lines)
        cli_print("  %s", *line);
    TRY(trusted ||
        (cli_confirm("Trust exactly this content?", yes) && trust_give(&place, content)));
    cli_print("It is trusted, until it changes.");
    return true;
}
