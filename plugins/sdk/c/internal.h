// What the SDK's files share. A strategy needs only retrial.h.

#ifndef RETRIAL_INTERNAL_H
#define RETRIAL_INTERNAL_H

#include <stdarg.h>

#include "generated/error_strategy.h"
#include "retrial.h"

typedef error_strategy_string_t wire_text;

struct retrial_answer {
    retrial_strategy_types_answer_t wire;
    /// If it is set, it stands in the answer's place.
    error_strategy_option_string_t error;
};

/// As `realloc` of `count` items, but it never returns NULL.
void *retrial_resize(void *items, size_t count, size_t size);
/// Formats into memory from `malloc`.
wire_text retrial_format(const char *format, va_list arguments);
/// Copies `length` bytes into text that ends with its only NUL.
char *retrial_terminated(const void *bytes, size_t length);
retrial_failure retrial_lift_failure(const retrial_strategy_types_failure_t *wire);

#endif
