//! Keeps only the strategies that were used of late in memory. The code of the others is read from the cache again.

use std::{
    collections::VecDeque,
    sync::{Mutex, PoisonError},
};

use rustix::mm::{Advice, madvise};
use wasmtime::component::Component;

use crate::strategy::WeakStrategy;

const MOST: usize = 64;

/// The strategies that are in memory, in the order in which they came to be.
#[derive(Default)]
pub(crate) struct Warm(Mutex<VecDeque<WeakStrategy>>);

impl Warm {
    /// Adds one, and gives the one that has to make room for it.
    pub(crate) fn admit(&self, strategy: WeakStrategy) -> Option<WeakStrategy> {
        let mut warm = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        warm.retain(WeakStrategy::is_alive);
        warm.push_back(strategy);
        if warm.len() > MOST { warm.pop_front() } else { None }
    }
}

/// A compiled component, and whether its code is a mapping of its cache entry.
pub(crate) struct Code {
    pub(crate) component: Component,
    pub(crate) is_mapped: bool,
}

impl Code {
    /// Gives the pages back to the kernel's file cache, from which the next use maps them again.
    pub(crate) fn let_go(&self) {
        if self.is_mapped {
            let image = self.component.image_range();
            let (start, length) = (image.start.cast_mut().cast(), image.end.addr() - image.start.addr());
            #[cfg(target_os = "linux")]
            let advice = Advice::LinuxDontNeed;
            #[cfg(not(target_os = "linux"))]
            let advice = Advice::DontNeed;
            #[expect(unsafe_code)]
            // SAFETY: the range maps a file that never changes, for as long as the component lives. Wasmtime does not
            // write to it, since its code has no relocations. So the same bytes come back, also to a call that runs.
            let _ = unsafe { madvise(start, length, advice) };
        }
    }
}
