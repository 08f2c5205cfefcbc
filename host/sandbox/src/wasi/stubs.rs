//! The rest of WASI, answered from each function's type: an error where it can return one, else an empty value.
//!
//! So there are no directories, variables, arguments or terminals, input is at its end, and sockets are denied.

use std::slice;

use wasmtime::{
    StoreContextMut,
    component::{LinkerInstance, Type, Val},
};

use super::{Handle, INERT, Object};
use crate::call::{Call, charge};

/// The error cases with which sockets, files, HTTP and streams deny a request.
const DENIALS: [&str; 4] = ["access-denied", "access", "HTTP-request-denied", "closed"];
/// The component declares the types, so they could be huge. No empty value in WASI has nearly so many parts.
const MOST_PARTS: usize = 32;
/// The bytes that each part of a value is charged as.
const PART: usize = 50;

pub(super) fn define(to: &mut LinkerInstance<'_, Call>, interface: &str, name: &str) -> wasmtime::Result<()> {
    // HTTP libraries assume that building a request succeeds, and handle only a failure to send it.
    let succeeds = interface == "http/types";
    to.func_new(name, move |mut store, function, arguments, results| {
        let received = release(&mut store, arguments)?;
        let mut blank = Blank { store, succeeds, parts: 0 };
        for (result, ty) in results.iter_mut().zip(function.results()) {
            *result = blank.of(&ty)?;
        }
        charge(&mut blank.store, received + blank.parts * PART)
    })
}

/// Releases the handles among the values, as Wasmtime requires, and returns the values' rough size in bytes.
fn release(store: &mut StoreContextMut<'_, Call>, values: &[Val]) -> wasmtime::Result<usize> {
    let mut size = 0;
    for value in values {
        size += PART
            + match value {
                Val::Resource(handle) => handle.try_into_resource::<Object>(&mut *store).map(|_| 0)?,
                Val::String(text) => text.len(),
                Val::List(items) | Val::Tuple(items) => release(store, items)?,
                Val::Record(fields) => {
                    fields.iter().map(|(_, value)| release(store, slice::from_ref(value))).sum::<Result<usize, _>>()?
                }
                Val::Option(Some(inner))
                | Val::Variant(_, Some(inner))
                | Val::Result(Ok(Some(inner)) | Err(Some(inner))) => release(store, slice::from_ref(inner))?,
                _ => 0,
            };
    }
    Ok(size)
}

/// Makes the empty value of a type, or its error.
struct Blank<'a> {
    store: StoreContextMut<'a, Call>,
    succeeds: bool,
    parts: usize,
}

impl Blank<'_> {
    fn of(&mut self, ty: &Type) -> wasmtime::Result<Val> {
        self.parts += 1;
        wasmtime::ensure!(self.parts <= MOST_PARTS, NotWasi);
        Ok(match ty {
            Type::Bool => Val::Bool(false),
            Type::U8 => Val::U8(0),
            Type::U16 => Val::U16(0),
            Type::U32 => Val::U32(0),
            Type::U64 => Val::U64(0),
            Type::S32 => Val::S32(0),
            Type::String => Val::String(String::new()),
            Type::List(_) => Val::List(Vec::new()),
            Type::Option(_) => Val::Option(None),
            Type::Own(_) => Val::Resource(Handle::new_own(INERT).try_into_resource_any(&mut self.store)?),
            Type::Result(result) if self.succeeds => Val::Result(Ok(self.payload(result.ok())?)),
            Type::Result(result) => Val::Result(Err(self.payload(result.err())?)),
            Type::Enum(cases) => Val::Enum(denial(cases.names(), |name| name)?.to_owned()),
            Type::Variant(variant) => {
                let case = denial(variant.cases(), |case| case.name)?;
                Val::Variant(case.name.to_owned(), self.payload(case.ty)?)
            }
            Type::Record(record) => {
                let fields = record.fields().map(|field| Ok((field.name.to_owned(), self.of(&field.ty)?)));
                Val::Record(fields.collect::<wasmtime::Result<_>>()?)
            }
            _ => return Err(NotWasi.into()),
        })
    }

    fn payload(&mut self, ty: Option<Type>) -> wasmtime::Result<Option<Box<Val>>> {
        ty.map(|ty| self.of(&ty).map(Box::new)).transpose()
    }
}

/// The case that is in `DENIALS`, else the first.
fn denial<T>(cases: impl Iterator<Item = T>, name: impl Fn(&T) -> &str) -> Result<T, NotWasi> {
    cases.min_by_key(|case| !DENIALS.contains(&name(case))).ok_or(NotWasi)
}

#[derive(Debug, thiserror::Error)]
#[error("it called a function that WASI 0.2 does not have")]
struct NotWasi;
