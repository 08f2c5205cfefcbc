// The way in from the host, and the ways out: an answer, a log line or a crash.

#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

// The bindings expect an object file that holds the component's type. `retrial strategy build` adds that type itself.
void __component_type_object_force_link_error_strategy(void) {
}

bool exports_retrial_strategy_strategy_decide(retrial_strategy_types_failure_t *wire,
                                              retrial_strategy_types_answer_t *answer, wire_text *error) {
    // A component never exits, so nothing would flush a buffer.
    setvbuf(stdout, NULL, _IONBF, 0);

    const retrial_failure failure = retrial_lift_failure(wire);
    const retrial_answer *given = retrial_decide(&failure);
    if (!given) {
        given = retrial_error("retrial_decide returned NULL: return an answer, such as retrial_finish()");
    }
    *answer = given->wire;
    *error = given->error.val;
    return !given->error.is_some;
}

static void log_line(const char *format, va_list arguments) {
    wire_text line = retrial_format(format, arguments);
    retrial_strategy_host_log(&line);
    free(line.ptr);
}

void retrial_log(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_line(format, arguments);
    va_end(arguments);
}

void retrial_panic(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    // The host quotes the last line of the log when it reports a crash.
    log_line(format, arguments);
    va_end(arguments);
    abort();
}

wire_text retrial_format(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    const int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0) {
        retrial_panic("cannot format \"%s\"", format);
    }
    char *text = retrial_resize(NULL, (size_t)length + 1, 1);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return (wire_text){(uint8_t *)text, (size_t)length};
}

void *retrial_resize(void *items, size_t count, size_t size) {
    void *resized = count > SIZE_MAX / size ? NULL : realloc(items, count ? count * size : 1);
    if (!resized) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return resized;
}
