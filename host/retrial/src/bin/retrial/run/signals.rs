//! Ctrl-C and SIGTERM: the first stops the tasks, and a second leaves at once.

use std::{
    io,
    process::ExitCode,
    sync::{Arc, OnceLock},
};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::words;

#[derive(Clone, Default)]
pub(super) struct Interrupt {
    token: CancellationToken,
    status: Arc<OnceLock<u8>>,
}

impl Interrupt {
    pub(super) fn listen() -> io::Result<Self> {
        let interrupt = Self::default();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signals, interrupt) = (signal(kind)?, interrupt.clone());
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    interrupt.on_signal(128 + kind.as_raw_value() as u8);
                }
            });
        }
        Ok(interrupt)
    }

    fn on_signal(&self, status: u8) {
        if self.status.set(status).is_err() {
            words::say("Leaving at once. Any pods that remain are dealt with by --resume");
            std::process::exit(status.into());
        }
        words::say("Interrupted: stopping the tasks. Press Ctrl-C again to leave at once");
        self.token.cancel();
    }

    pub(super) fn token(&self) -> CancellationToken {
        self.token.clone()
    }

    /// 128 + the signal, if there was one.
    pub(super) fn exit_code(&self) -> Option<ExitCode> {
        self.status.get().map(|&status| status.into())
    }
}
