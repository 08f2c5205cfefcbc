//! Recognises common mistakes, such as source code or a truncated file, for which a parser's error would be obscure.

use crate::error::LoadError;

const MAGIC: &[u8] = b"\0asm";
const HEADER: usize = 8;

pub(super) fn check(bytes: &[u8]) -> Result<(), LoadError> {
    match bytes {
        [] => Err(LoadError::Empty),
        // The header's last two bytes are its layer, which is 0 in a module and 1 in a component.
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => Err(LoadError::CoreModule),
        _ if bytes.starts_with(MAGIC) || MAGIC.starts_with(bytes) => {
            bytes.get(HEADER..).and_then(skip_sections).ok_or(LoadError::CutOff(bytes.len()))
        }
        _ if bytes.starts_with(b"version https://git-lfs") => Err(LoadError::LfsPointer),
        // UTF-16, by its byte order mark.
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(LoadError::Text),
        _ if !bytes.contains(&0) => Err(LoadError::Text),
        _ => Err(LoadError::NotWasm),
    }
}

/// None if the last section is incomplete. Each is a byte for its kind, a length in LEB128, and that many bytes.
fn skip_sections(mut bytes: &[u8]) -> Option<()> {
    while let [_kind, rest @ ..] = bytes {
        let (digits, rest) = rest.split_at(rest.iter().position(|digit| digit & 0x80 == 0)? + 1);
        let length = digits.iter().rev().fold(0, |length, digit| length << 7 | usize::from(digit & 0x7f));
        bytes = rest.get(length..)?;
    }
    Some(())
}
