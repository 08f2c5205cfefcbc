//! Extism, through the C library that its makers publish. Its crate would bring a second Wasmtime to compile.
#![expect(unsafe_code, reason = "the library has a C interface")]

use std::{
    ffi::{c_char, c_void},
    ptr,
};

use libloading::Library;

/// `nf-core`'s rule. It takes one byte and gives one, which spares Extism the JSON of a real plugin.
const PLUGIN: &str = r#"(module
  (import "extism:host/env" "input_load_u8" (func $input (param i64) (result i32)))
  (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
  (import "extism:host/env" "store_u8" (func $store (param i64 i32)))
  (import "extism:host/env" "output_set" (func $output (param i64 i64)))
  (func (export "decide") (result i32) (local $status i32) (local $answer i64)
    (local.set $status (call $input (i64.const 0)))
    (call $store (local.tee $answer (call $alloc (i64.const 1)))
      (i32.or (i32.le_u (i32.sub (local.get $status) (i32.const 130)) (i32.const 15))
        (i32.or (i32.eq (local.get $status) (i32.const 104)) (i32.eq (local.get $status) (i32.const 175)))))
    (call $output (local.get $answer) (i64.const 1))
    (i32.const 0)))"#;

type Handle = *mut c_void;
type Compile = unsafe extern "C" fn(*const u8, u64, *const c_void, u64, bool, *mut *mut c_char) -> Handle;

/// The plugin, compiled once.
pub(super) struct Extism {
    compiled: Handle,
    instantiate: unsafe extern "C" fn(Handle, *mut *mut c_char) -> Handle,
    call: unsafe extern "C" fn(Handle, *const c_char, *const u8, u64) -> i32,
    output: unsafe extern "C" fn(Handle) -> *const u8,
    free: unsafe extern "C" fn(Handle),
}

pub(super) struct Plugin<'a>(&'a Extism, Handle);

impl Extism {
    pub(super) fn load(path: &str) -> anyhow::Result<Self> {
        // SAFETY: the types are those of extism.h, and the library is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            let compile = library.get::<Compile>("extism_compiled_plugin_new")?;
            let compiled = compile(PLUGIN.as_ptr(), PLUGIN.len() as u64, ptr::null(), 0, false, &mut ptr::null_mut());
            anyhow::ensure!(!compiled.is_null(), "Extism does not compile the plugin");
            Ok(Self {
                compiled,
                instantiate: *library.get("extism_plugin_new_from_compiled")?,
                call: *library.get("extism_plugin_call")?,
                output: *library.get("extism_plugin_output_data")?,
                free: *library.get("extism_plugin_free")?,
            })
        }
    }

    pub(super) fn plugin(&self) -> Plugin<'_> {
        // SAFETY: `compiled` is never freed.
        let plugin = unsafe { (self.instantiate)(self.compiled, &mut ptr::null_mut()) };
        assert!(!plugin.is_null());
        Plugin(self, plugin)
    }
}

impl Plugin<'_> {
    pub(super) fn retries(&self, exit_status: u8) -> bool {
        let Self(extism, plugin) = *self;
        // SAFETY: the plugin lives, and after a good call its output has one byte.
        unsafe { (extism.call)(plugin, c"decide".as_ptr(), &exit_status, 1) == 0 && *(extism.output)(plugin) == 1 }
    }
}

impl Drop for Plugin<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else has this handle.
        unsafe { (self.0.free)(self.1) }
    }
}
