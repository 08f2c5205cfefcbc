//! What runtimes say when they cannot create or start a sandbox or a container.

use super::{Family, Fault, fault};

/// Judges a `StartError` or `ContainerCannotRun`, or the `CreateContainerError` or `RunContainerError` of a container
/// that waits. They share a table, since CRI-O reports at create what containerd reports at start.
pub(in crate::observe) fn of_container(message: &str) -> Fault {
    fault(CONTAINER, message)
}

/// Judges a `FailedCreatePodSandBox` Event.
pub(in crate::observe) fn of_sandbox(message: &str) -> Fault {
    fault(SANDBOX, message)
}

pub(in crate::observe) const CONTAINER: &[Family] =
    &[MEMORY, NODE_PROGRAM, NODE_TROUBLE, ENVIRONMENT, COMMAND, PLATFORM, WORKING_DIRECTORY, USER, MOUNT, CAPABILITY];

/// The sandbox's image and command are the node's, so most of a container's families do not apply.
pub(in crate::observe) const SANDBOX: &[Family] = &[MEMORY, POD_SPEC];

const MEMORY: Family = Family(
    Fault::Memory,
    &[
        // runc
        "oom-killed",
        "memory limit too low",
        "unable to set memory limit to*current usage",
        // runc and crun. Cgroup v1 refuses a limit below what is in use.
        "memory.limit_in_bytes*device or resource busy",
        // crun
        "memory limit could be too low",
        "memory limit lower than its current usage",
        // CRI-O
        "set memory limit*too low",
        // Docker
        "minimum memory limit allowed",
    ],
);

/// A hook, a shim or a runtime that is missing from the node fails in much the same words as a command.
const NODE_PROGRAM: Family = Family(
    Fault::Platform,
    &[
        // runc
        "error running hook",
        "error running * hook #",
        "running prestart hook",
        // crun
        "error executing hook",
        // NVIDIA Container Toolkit
        "nvidia-container-cli",
        // containerd
        "failed to start shim",
        "unable to retrieve oci runtime error",
        // Go, for any program that a daemon runs. runc does not fork to run the task's command.
        "fork/exec ",
    ],
);

/// The system's own errors, which can interrupt any of the steps below.
const NODE_TROUBLE: Family = Family(
    Fault::Platform,
    &[
        // Linux
        "no space left on device",
        "input/output error",
        "stale file handle",
        "stale nfs file handle",
        "transport endpoint is not connected",
        "structure needs cleaning",
        "too many open files",
        "cannot allocate memory",
        "resource temporarily unavailable",
        "timed out",
        // Go
        "context deadline exceeded",
        "context canceled",
    ],
);

/// Mendable, since the value is mostly a Secret's, which the kubelet reads again for each try.
const ENVIRONMENT: Family = Family(
    Fault::Mendable,
    &[
        // runc
        "setenv: invalid argument",
        "invalid environment variable",
        // crun
        "putenv `*invalid argument",
        // gRPC, in the kubelet
        "error while marshaling*invalid utf-8",
    ],
);

const COMMAND: Family = Family(
    Fault::Hopeless,
    &[
        // containerd, CRI-O and Docker
        "no command specified",
        // runc
        "executable file not found",
        "exec:*no such file or directory",
        "exec:*permission denied",
        "exec:*is a directory",
        "exec:*file name too long",
        "exec:*too many levels of symbolic links",
        "exec:*cannot run executable found relative to current directory",
        "exec user process caused*no such file or directory",
        "exec user process caused*permission denied",
        // runc and crun
        "argument list too long",
        // crun
        "executable file*not found",
        "executable path not specified",
        "open executable",
        "exists but it is not executable",
        "the path `*` is not a regular file",
        "exec container process*no such file or directory",
        "exec container process*permission denied",
        // gVisor
        "error finding executable",
        // hcsshim, with Windows' own words. Without `CreateProcess` they may be about the node's files.
        "createprocess*cannot find the file specified",
        "createprocess*cannot find the path specified",
        "createprocess*filename or extension is too long",
        "failed to get application name from commandline",
    ],
);

/// The image was built for another processor or system.
const PLATFORM: Family = Family(
    Fault::Hopeless,
    &[
        // runc and crun
        "exec format error",
        // hcsshim
        "container operating system does not match the host",
        "createprocess*not a valid win32 application",
        "createprocess*not compatible with the version of windows",
    ],
);

const WORKING_DIRECTORY: Family = Family(
    Fault::Hopeless,
    &[
        // runc
        "chdir to cwd*permission denied",
        "chdir to cwd*no such file or directory",
        "cwd must be an absolute path",
        "container init: mkdir *read-only file system",
        // crun
        "chdir to `*permission denied",
        "chdir to `*no such file or directory",
        ": chdir: permission denied",
        // Docker
        "the working directory*is invalid",
        // hcsshim
        "createprocess*directory name is invalid",
    ],
);

const USER: Family = Family(
    Fault::Hopeless,
    &[
        // containerd
        "no users found",
        "no groups found",
        "invalid user value",
        // containerd and CRI-O
        "is specified without user",
        // CRI-O
        "unknown user error looking up user",
        // Docker and runc
        "unable to find user",
        "unable to find group",
        "uids and gids must be in range",
        // runc and crun, for an id outside the pod's user namespace
        "to unmapped*in user namespace",
        "unable to setup user*invalid argument",
        "cannot setres*invalid argument",
        // hcsshim
        "createprocess*user name or password is incorrect",
    ],
);

/// A mount whose source is missing is left out: a `subPath` vanishes for a moment when its volume is updated.
const MOUNT: Family = Family(
    Fault::Hopeless,
    &[
        // runc and crun, for a file on a directory or the reverse
        "not a directory",
        // runc and crun, for a mount point inside a read-only volume
        "to rootfs*read-only file system",
        "mkdir `*read-only file system",
        "creating file `*read-only file system",
        // runc
        "cannot be mounted because it is",
        "is on the top of rootfs",
        // containerd on Windows
        "destination path can not be c drive",
        // Docker
        "duplicate mount point",
        "invalid volume specification",
    ],
);

/// runc's own "unknown capability" is left out: it means that runc is older than the daemon.
const CAPABILITY: Family = Family(
    Fault::Hopeless,
    &[
        // CRI-O
        "unknown capability*to add",
        // Docker
        "invalid capadd",
        "invalid capdrop",
    ],
);

const POD_SPEC: Family = Family(
    Fault::Hopeless,
    &[
        // The kubelet
        "failed to construct fqdn*too long",
        // runc
        "sysctl*not allowed in host network namespace",
        "sysctl*not allowed in the hosts ipc namespace",
        "sysctl*not in a separate kernel namespace",
        // crun
        "the sysctl `*` is not namespaced",
        "the sysctl `*` requires a new",
    ],
);
