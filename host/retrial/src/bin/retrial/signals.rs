//! Ctrl-C and SIGTERM: the first asks the work to stop, and a second ends the process at once.

use std::{
    io,
    process::ExitCode,
    sync::{Arc, OnceLock},
};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub(crate) struct Interrupt {
    /// Cancelled at the first signal.
    pub(crate) token: CancellationToken,
    status: Arc<OnceLock<u8>>,
}

impl Interrupt {
    /// The functions tell the user of the first signal, and of the second.
    pub(crate) fn listen(on_first: fn(), on_second: fn()) -> io::Result<Self> {
        let interrupt = Self::default();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signals, interrupt) = (signal(kind)?, interrupt.clone());
            let status = 128 + kind.as_raw_value() as u8;
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    if interrupt.status.set(status).is_err() {
                        on_second();
                        std::process::exit(status.into());
                    }
                    on_first();
                    interrupt.token.cancel();
                }
            });
        }
        Ok(interrupt)
    }

    /// 128 + the signal, if there was one.
    pub(crate) fn exit_code(&self) -> Option<ExitCode> {
        self.status.get().map(|&status| status.into())
    }
}
