// Reads top-level params. The host sends valid JSON, so this finds its way through the text and checks little.

#include <stdlib.h>
#include <string.h>

#include "internal.h"

#define SPACE " \t\r\n"

static const char *skip(const char *at, const char *characters) {
    return at + strspn(at, characters);
}

// The closing quote of the string that opens at `at`.
static const char *closing_quote(const char *at) {
    for (at++; *at && *at != '"'; at++) {
        if (*at == '\\' && at[1]) {
            at++;
        }
    }
    return at;
}

// Just past the value that starts at `at`.
static const char *value_end(const char *at) {
    if (!strchr("\"[{", *at)) {
        return at + strcspn(at, SPACE ",]}");
    }
    for (int depth = 0; *at;) {
        if (*at == '"') {
            at = closing_quote(at);
        }
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        at += *at != '\0';
        if (depth == 0) {
            break;
        }
    }
    return at;
}

// The UTF-16 unit of the `\uXXXX` at `at`.
static uint32_t utf16_unit(const char *at) {
    const char digits[] = {at[2], at[3], at[4], at[5], '\0'};
    return (uint32_t)strtoul(digits, NULL, 16);
}

static char *put_utf8(char *out, uint32_t code) {
    static const uint8_t first_byte[] = {0x00, 0xC0, 0xE0, 0xF0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(first_byte[following] | code >> (6 * following));
    while (following--) {
        *out++ = (char)(0x80 | (code >> (6 * following) & 0x3F));
    }
    return out;
}

// The character of the escape at `*at`, which moves past it.
static uint32_t unescape(const char **at) {
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    const char *escape = *at;
    if (escape[1] != 'u') {
        const char *letter = strchr(letters, escape[1]);
        *at += 2;
        return (uint32_t)(letter ? meanings[letter - letters] : escape[1]);
    }
    const uint32_t unit = utf16_unit(escape);
    *at += 6;
    if (unit >> 10 == 0xD800 >> 10 && strncmp(*at, "\\u", 2) == 0 && utf16_unit(*at) >> 10 == 0xDC00 >> 10) {
        *at += 6;
        return 0x10000 + ((unit & 0x3FF) << 10 | (utf16_unit(escape + 6) & 0x3FF));
    }
    // Half of a pair is no character.
    return unit >> 11 == 0xD800 >> 11 ? 0xFFFD : unit;
}

// The text of the string that opens at `at`.
static char *unquote(const char *at) {
    const char *end = closing_quote(at);
    char *text = retrial_resize(NULL, (size_t)(end - at), 1);
    char *out = text;
    for (at++; at < end;) {
        if (*at == '\\') {
            const uint32_t code = unescape(&at);
            out = put_utf8(out, code ? code : ' ');
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
    return text;
}

const char *retrial_param_json(const char *name) {
    const char *at = skip(retrial_params(), SPACE);
    if (*at != '{') {
        return NULL;
    }
    for (at = skip(at + 1, SPACE); *at == '"'; at = skip(at, SPACE ",")) {
        char *key = unquote(at);
        const bool found = retrial_is(key, name);
        free(key);
        const char *value = skip(value_end(at), SPACE ":");
        at = value_end(value);
        if (found) {
            return retrial_terminated(value, (size_t)(at - value));
        }
    }
    return NULL;
}

static bool is_absent(const char *json) {
    return !json || retrial_is(json, "null");
}

bool retrial_param_number(const char *name, double *value) {
    const char *json = retrial_param_json(name);
    if (is_absent(json) || !strchr("-0123456789", *json)) {
        return is_absent(json);
    }
    *value = strtod(json, NULL);
    return true;
}

bool retrial_param_bool(const char *name, bool *value) {
    const char *json = retrial_param_json(name);
    if (!retrial_is(json, "true") && !retrial_is(json, "false")) {
        return is_absent(json);
    }
    *value = retrial_is(json, "true");
    return true;
}

bool retrial_param_text(const char *name, const char **value) {
    const char *json = retrial_param_json(name);
    if (is_absent(json) || *json != '"') {
        return is_absent(json);
    }
    *value = unquote(json);
    return true;
}
