// Tests the SDK's params reader natively, where sanitizers can watch it. The first four functions stand in for the
// rest of the SDK, which needs a host.

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

static const char *params;

const char *retrial_params(void) {
    return params;
}

void *retrial_resize(void *items, size_t count, size_t size) {
    return realloc(items, count * size);
}

char *retrial_terminated(const void *bytes, size_t length) {
    return memcpy(calloc(length + 1, 1), bytes, length);
}

bool retrial_is(const char *text, const char *expected) {
    return text && strcmp(text, expected) == 0;
}

static void only_the_top_level_is_read(void) {
    params = "{\"a\":{\"n\":1,\"s\":\"}\\\"]\"}, \"list\" : [[\"n\"],2],\n\"text\":\"\\\\\",\"n\":-2.5e1}";
    double number = 0;
    assert(retrial_param_number("n", &number) && number == -25);
    assert(retrial_is(retrial_param_json("list"), "[[\"n\"],2]"));
    assert(!retrial_param_json("s"));
}

static void params_that_are_no_map_have_no_names(void) {
    const char *const all[] = {"{}", "[\"n\",1]", "\"n\"", "7", "null"};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        params = all[i];
        assert(!retrial_param_json("n"));
    }
}

static void an_absent_param_keeps_its_default_and_another_type_is_refused(void) {
    params = "{\"null\":null,\"text\":\"1\",\"one\":1,\"yes\":true,\"no\":false}";
    double number = 3;
    assert(retrial_param_number("absent", &number) && retrial_param_number("null", &number));
    assert(!retrial_param_number("text", &number) && !retrial_param_number("yes", &number) && number == 3);

    bool flag = false;
    assert(retrial_param_bool("yes", &flag) && flag);
    assert(!retrial_param_bool("one", &flag) && retrial_param_bool("absent", &flag) && flag);
    assert(retrial_param_bool("no", &flag) && !flag);

    const char *text = "default";
    assert(!retrial_param_text("one", &text) && retrial_param_text("null", &text) && retrial_is(text, "default"));
}

static void escapes_are_read_in_keys_and_text(void) {
    params = "{\"k\\u00e9y\":\"ä\\n\\t\\\"\\\\\\/\\u001b\\u2713\\ud83d\\ude00\\ud83d!\\u0000.\",\"\":\"\"}";
    const char *text = NULL;
    assert(retrial_param_text("kéy", &text) && retrial_is(text, "ä\n\t\"\\/\x1b✓😀\uFFFD! ."));
    assert(retrial_param_text("", &text) && retrial_is(text, ""));
}

int main(void) {
    only_the_top_level_is_read();
    params_that_are_no_map_have_no_names();
    an_absent_param_keeps_its_default_and_another_type_is_refused();
    escapes_are_read_in_keys_and_text();
}
