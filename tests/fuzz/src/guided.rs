//! The search of `tests/fuzz/run`. libFuzzer keeps each input that reaches new code, and mutates it further.
//!
//! libFuzzer is called from a test, and not through `cargo fuzz`, because most targets are private to their crates.

#![allow(unsafe_code, reason = "libFuzzer's interface is in C")]

use std::{
    ffi::{CString, c_char, c_int, c_uint},
    fs,
    path::Path,
    ptr, slice,
    sync::{
        OnceLock,
        atomic::{AtomicPtr, Ordering},
    },
};

use fastrand::Rng;

use crate::Mutate;

type Check<'a> = &'a dyn Fn(&[u8]) -> bool;

// libFuzzer's callbacks take no argument of ours.
static CHECK: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());
static MUTATOR: OnceLock<(Mutate, Vec<Vec<u8>>)> = OnceLock::new();

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(
        argc: *mut c_int,
        argv: *mut *const *const c_char,
        test: unsafe extern "C" fn(*const u8, usize) -> c_int,
    ) -> c_int;
    fn LLVMFuzzerMutate(data: *mut u8, size: usize, capacity: usize) -> usize;
}

/// Searches until a finding or a signal ends the process. The corpus and the findings are kept in `folder`.
pub(crate) fn search(folder: &Path, samples: Vec<Vec<u8>>, mutate: Mutate, mut check: Check) {
    let corpus = folder.join("corpus");
    fs::create_dir_all(&corpus).expect("the corpus's folder can be made");
    for (index, sample) in samples.iter().enumerate() {
        fs::write(corpus.join(format!("sample-{index}")), sample).expect("the corpus can be written");
    }
    let longest = samples.iter().map(Vec::len).max().unwrap_or_default();
    let arguments = [
        "fuzz".to_owned(),
        format!("-max_len={}", 2 * longest + 256),
        format!("-artifact_prefix={}/", folder.display()),
        "-timeout=120".to_owned(),
        "-print_final_stats=1".to_owned(),
        corpus.display().to_string(),
    ];
    let arguments = arguments.map(|argument| CString::new(argument).expect("a path has no NUL"));
    let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).chain([ptr::null()]).collect();

    MUTATOR.set((mutate, samples)).expect("a process fuzzes one target");
    CHECK.store((&raw mut check).cast(), Ordering::Relaxed);
    // SAFETY: The arguments are C strings that outlive the call.
    unsafe { LLVMFuzzerRunDriver(&mut (arguments.len() as c_int), &mut pointers.as_ptr(), test) };
}

/// A panic cannot unwind out of this function. It aborts, at which libFuzzer saves the input.
unsafe extern "C" fn test(data: *const u8, size: usize) -> c_int {
    // SAFETY: libFuzzer passes `size` bytes. It calls from within `search`, where the check is alive.
    let (input, check) = unsafe { (slice::from_raw_parts(data, size), *CHECK.load(Ordering::Relaxed).cast::<Check>()) };
    check(input);
    0
}

/// Our mutations know the shape of an input, and libFuzzer's know what the code compared it with. Each gets half.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerCustomMutator(data: *mut u8, size: usize, capacity: usize, seed: c_uint) -> usize {
    let mut random = Rng::with_seed(seed.into());
    if random.bool() {
        // SAFETY: These are libFuzzer's own arguments.
        return unsafe { LLVMFuzzerMutate(data, size, capacity) };
    }
    // SAFETY: The buffer has `capacity` bytes, of which the first `size` are the input.
    let buffer = unsafe { slice::from_raw_parts_mut(data, capacity) };
    let (mutate, samples) = MUTATOR.get().expect("`search` has set it");
    let (mut input, donor) = (buffer[..size].to_vec(), &samples[random.usize(..samples.len())]);
    mutate(&mut random, &mut input, donor);
    input.truncate(capacity);
    buffer[..input.len()].copy_from_slice(&input);
    input.len()
}
