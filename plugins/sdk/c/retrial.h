// The SDK for an error strategy: define retrial_decide.
//
//     retrial_answer *retrial_decide(const retrial_failure *failure) {
//         return retrial_exited_with(failure, 104) ? retrial_retry() : retrial_finish();
//     }
//
// Each decision runs in a fresh instance, so nothing needs freeing, and what the SDK returns lasts to the end.
// Text is UTF-8 and ends with NUL. Text that may be absent is NULL then. The SDK copies the text that it is given.

#ifndef RETRIAL_H
#define RETRIAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RETRIAL_MIB (UINT64_C(1) << 20)
#define RETRIAL_GIB (UINT64_C(1) << 30)

#define RETRIAL_PRINTF(at) __attribute__((format(printf, at, at + 1)))

// ---- The failure ----

/// A number that may be absent. Its value is 0 then.
typedef struct {
    bool set;
    uint64_t value;
} retrial_number;

/// One entry of a map from text to text.
typedef struct {
    const char *key;
    const char *value;
} retrial_entry;

/// A map from text to text, sorted by key.
typedef struct {
    const retrial_entry *items;
    size_t count;
} retrial_entries;

/// A resource that Kubernetes knows by name, such as `nvidia.com/gpu`.
typedef struct {
    const char *name;
    uint64_t amount;
} retrial_named_resource;

/// What a launch had, or the ceilings on that.
typedef struct {
    retrial_number memory_bytes;
    /// Processor time, in thousandths of a core.
    retrial_number millicpus;
    retrial_number disk_bytes;
    /// How long a launch may take.
    retrial_number time_ms;
    /// All other resources, sorted by name.
    const retrial_named_resource *other;
    size_t other_count;
} retrial_resources;

/// Whose fault a failure is.
typedef enum {
    /// The task failed, or passed a limit of its own.
    RETRIAL_APPLICATION,
    /// The platform took the pod away or refused it.
    RETRIAL_INFRASTRUCTURE,
    /// The task cannot start as it is written.
    RETRIAL_CONFIGURATION,
} retrial_class;

/// A launch that ended badly.
typedef struct {
    /// What the task exited with; 128 + the signal if one killed it. Not set if it never ran, or its end was not seen.
    struct {
        bool set;
        int32_t value;
    } exit_status;
    /// Why it ended, such as `OOMKilled` or `Evicted`. NULL for an ordinary error exit.
    const char *termination_reason;
    /// Whether the platform took the pod away or refused it.
    bool aborted;
    /// The task's own try, from 1. An aborted launch does not raise it.
    uint32_t attempt;
    /// Whose fault it is.
    retrial_class failure_class;
    /// The limit that was passed: `memory`, `disk`, `time`, one that a later release names, or NULL.
    const char *limit;
    /// Whether the task's container ever ran.
    bool started;
    /// The container at fault. NULL if it is unknown, or the task's own.
    const char *container;
    /// How many of the task's launches were aborted, this one included.
    uint32_t aborts;
    /// The task's name, such as `align[liver]`.
    const char *task;
    /// The name of its group, such as `align`.
    const char *group;
    /// Its item in the group, such as `liver`, or NULL.
    const char *item;
    /// The node that the pod was bound to, or NULL.
    const char *node;
    /// What Kubernetes, or retrial in its place, said, or NULL.
    const char *message;
    /// How long the task's container ran.
    retrial_number run_time_ms;
    /// What the launch had.
    retrial_resources resources;
    /// The launch's node selector.
    retrial_entries node_selector;
} retrial_failure;

/// Whether the task has an exit status, and it is that one.
bool retrial_exited_with(const retrial_failure *failure, int32_t status);
/// Whether the termination reason is `name`, whole and in any letter case, as `retryOn` matches it.
bool retrial_has_reason(const retrial_failure *failure, const char *name);
/// Whether `text`, which may be NULL, is `expected`.
bool retrial_is(const char *text, const char *expected);
/// The value of a key, or NULL.
const char *retrial_lookup(retrial_entries entries, const char *key);

// ---- The answer ----

/// What can follow a failure.
typedef enum { RETRIAL_RETRY, RETRIAL_IGNORE, RETRIAL_FINISH, RETRIAL_TERMINATE } retrial_action;

/// An answer, or an error.
typedef struct retrial_answer retrial_answer;

/// The strategy, which you define: proposes what is to follow a failure.
retrial_answer *retrial_decide(const retrial_failure *failure);

/// Launch the task again.
retrial_answer *retrial_retry(void);
/// Give this task up, and go on with the others.
retrial_answer *retrial_ignore(void);
/// Start nothing new, let running tasks end, then fail.
retrial_answer *retrial_finish(void);
/// Stop running tasks now, and fail.
retrial_answer *retrial_terminate(void);
/// An error in place of an answer. The user sees it, and the task's `onFault` answers.
retrial_answer *retrial_error(const char *format, ...) RETRIAL_PRINTF(1);
/// Ends the decision at once, as a crash with that message.
_Noreturn void retrial_panic(const char *format, ...) RETRIAL_PRINTF(1);

// Each of these changes the answer that it is given, and returns it.

/// Says why, in one line that is shown and recorded with the decision.
retrial_answer *retrial_note(retrial_answer *answer, const char *format, ...) RETRIAL_PRINTF(2);

// Only a retry takes the rest along. All but the delay lasts for every later launch of the task.

/// Lets a pod onto nodes that have a taint.
typedef struct {
    /// The taint's key.
    const char *key;
    /// The taint's value; NULL tolerates any.
    const char *value;
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`; NULL tolerates all three.
    const char *effect;
    /// With `NoExecute`: how long the pod may stay once the taint is there.
    struct {
        bool set;
        uint32_t value;
    } seconds;
} retrial_toleration;

/// Waits before the retry, in place of `retryDelay`.
retrial_answer *retrial_after_ms(retrial_answer *answer, uint64_t ms);
/// Sets the memory.
retrial_answer *retrial_memory(retrial_answer *answer, uint64_t bytes);
/// Sets the processor time, in thousandths of a core.
retrial_answer *retrial_millicpus(retrial_answer *answer, uint64_t millicpus);
/// Sets the local disk.
retrial_answer *retrial_disk(retrial_answer *answer, uint64_t bytes);
/// Sets how long the launch may take.
retrial_answer *retrial_time_ms(retrial_answer *answer, uint64_t ms);
/// Sets a resource by its name in Kubernetes, such as `nvidia.com/gpu`. 0 drops it.
retrial_answer *retrial_resource(retrial_answer *answer, const char *name, uint64_t amount);
/// Adds an entry to the node selector, or replaces one.
retrial_answer *retrial_set_node_selector(retrial_answer *answer, const char *key, const char *value);
/// Takes an entry out of the node selector. This happens before entries are set.
retrial_answer *retrial_remove_node_selector(retrial_answer *answer, const char *key);
/// Adds a toleration.
retrial_answer *retrial_tolerate(retrial_answer *answer, retrial_toleration toleration);
/// Sets an environment variable. Names that begin with `RETRIAL_` are taken.
retrial_answer *retrial_env(retrial_answer *answer, const char *name, const char *value);
/// Keeps away from a node while another will do.
retrial_answer *retrial_avoid_node(retrial_answer *answer, const char *node);
/// Asks for a change that a later release defines. To a release that does not know the key, it is a fault.
retrial_answer *retrial_extension(retrial_answer *answer, const char *key, const char *value);

// ---- The host ----

/// An earlier failure of the same task.
typedef struct {
    retrial_failure failure;
    /// What retrial did about it.
    retrial_action action;
    /// The note of the strategy's answer to it, or NULL.
    const char *note;
    /// Its cause, named as by retrial_cause, or NULL.
    const char *cause;
} retrial_past_failure;

/// Earlier failures, oldest first.
typedef struct {
    const retrial_past_failure *items;
    size_t count;
} retrial_past_failures;

/// The task's labels.
retrial_entries retrial_labels(void);
/// The task's earlier failures: the latest 100 at most.
retrial_past_failures retrial_history(void);
/// The end of the log of the container at fault: 16 KiB at most, or NULL. A NUL in it reads as a space.
const char *retrial_log_tail(void);
/// How many more retries the budgets allow, this one included. Not set if no budget is.
retrial_number retrial_retries_left(void);
/// The most that a retry can be given.
retrial_resources retrial_ceilings(void);
/// What the task's own error shows: `heap`, `memory`, `gpu-memory`, `shm`, `disk`, `time`, `transient`, `hardware`,
/// or one that a later release names. NULL if it is not an error that retrial knows.
const char *retrial_cause(void);
/// The line that shows the cause, or NULL. Keep it out of a note, which more people can read than the log.
const char *retrial_cause_line(void);
/// The wait that the task's `retryDelay` gives after this attempt.
uint64_t retrial_retry_delay_ms(void);
/// Writes a line that the user sees beside the decision.
void retrial_log(const char *format, ...) RETRIAL_PRINTF(1);

/// The task's `params` as JSON text: `{}` if it has none.
const char *retrial_params(void);
/// The JSON text of one top-level param, or NULL if there is none of that name.
const char *retrial_param_json(const char *name);

// Each of these reads a top-level param into `*value`, and returns false if the param has another type.
// One that is absent or null leaves `*value` as it is, so put the default there first.

bool retrial_param_number(const char *name, double *value);
bool retrial_param_bool(const char *name, bool *value);
bool retrial_param_text(const char *name, const char **value);

#endif
