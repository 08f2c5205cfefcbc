//! A whole cluster for one test, which may then install and delete what other tests would share.

use std::{env, fs, net::TcpListener, ops::Deref, os::unix::fs::symlink, path::PathBuf, process::Command, thread};

use tempfile::TempDir;

use super::{Invocation, Scratch, repository};

/// A scratch folder whose kubeconfig is the administrator's of a new `tests/cluster`. That is taken down with it.
pub(crate) struct OwnCluster {
    scratch: Scratch,
    folder: PathBuf,
}

impl OwnCluster {
    pub(crate) fn start() -> Self {
        // Not in TMPDIR, since the cluster's sockets need a short path.
        let parent = env::var_os("RETRIAL_TEST_CLUSTERS").unwrap_or("/tmp".into());
        // The name is kept, and `up` makes the folder itself.
        let folder = TempDir::with_prefix_in("own-", parent).unwrap().path().to_owned();
        let cluster = Self { scratch: Scratch::with_backend(Some("kubernetes")), folder };
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        cluster.control("up").env("CLUSTER_PORT", port.to_string()).finish_slowly().exits(0);
        fs::copy(cluster.folder.join("kubeconfig"), cluster.path("kubeconfig")).unwrap();
        fs::create_dir(cluster.path("bin")).unwrap();
        symlink(repository("tests/docker"), cluster.path("bin/docker")).unwrap();
        cluster
    }

    /// A shell block of the manual. Its `docker` is `tests/docker`, which pushes to this cluster's node.
    pub(crate) fn block(&self, block: &str) -> Invocation {
        let shell = self.shell(block).env("CLUSTER", &self.folder);
        // `tests/cluster` keeps its programs in the user's own cache.
        shell.with(|command| match env::var_os("XDG_CACHE_HOME") {
            Some(cache) => _ = command.env("XDG_CACHE_HOME", cache),
            None => _ = command.env_remove("XDG_CACHE_HOME"),
        })
    }

    fn control(&self, verb: &str) -> Invocation {
        Invocation::new(Command::new(repository("tests/cluster"))).args([verb]).args([&self.folder])
    }
}

impl Deref for OwnCluster {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Drop for OwnCluster {
    fn drop(&mut self) {
        if thread::panicking() {
            // A command shows its output when its test fails.
            self.try_kubectl(&["get", "jobs,pods,events", "--all-namespaces"]).finish();
        }
        self.control("down").finish_slowly();
    }
}
