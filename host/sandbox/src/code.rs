//! Compiled code, and a bound on how much of it stays in memory. The rest is paged in from the cache when it is used.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex, PoisonError, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use rustix::mm::{Advice, madvise};
use wasmtime::component::Component;

const MOST_RESIDENT: usize = 64;

/// A compiled component.
pub(crate) struct Code {
    pub(crate) component: Component,
    /// Whether it is a mapping of its cache entry.
    is_mapped: bool,
    is_resident: AtomicBool,
}

/// The code that is in memory, in the order in which it was paged in.
#[derive(Default)]
pub(crate) struct Resident(Mutex<VecDeque<Weak<Code>>>);

impl Resident {
    /// Notes that this code is in use. If that makes too many, the oldest is paged out.
    pub(crate) fn touch(&self, code: &Arc<Code>) {
        // The load comes first, so that threads which share resident code do not contend on a write.
        if code.is_resident.load(Relaxed) || code.is_resident.swap(true, Relaxed) {
            return;
        }
        let mut resident = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        resident.retain(|code| code.strong_count() > 0);
        resident.push_back(Arc::downgrade(code));
        let oldest = if resident.len() > MOST_RESIDENT { resident.pop_front() } else { None };
        drop(resident);
        if let Some(oldest) = oldest.and_then(|oldest| oldest.upgrade()) {
            oldest.page_out();
        }
    }
}

impl Code {
    pub(crate) fn in_memory(component: Component) -> Self {
        Self { component, is_mapped: false, is_resident: false.into() }
    }

    pub(crate) fn mapped(component: Component) -> Self {
        Self { is_mapped: true, ..Self::in_memory(component) }
    }

    /// Gives the pages back to the kernel's file cache, from which the next use maps them again.
    fn page_out(&self) {
        self.is_resident.store(false, Relaxed);
        if self.is_mapped {
            let image = self.component.image_range();
            let (start, length) = (image.start.cast_mut().cast(), image.end.addr() - image.start.addr());
            #[cfg(target_os = "linux")]
            let advice = Advice::LinuxDontNeed;
            #[cfg(not(target_os = "linux"))]
            let advice = Advice::DontNeed;
            #[expect(unsafe_code)]
            // SAFETY: the range maps a file that never changes, for as long as the component lives. Wasmtime does not
            // write to it, since its code has no relocations. So the same bytes come back, even during a call.
            let _ = unsafe { madvise(start, length, advice) };
        }
    }
}
