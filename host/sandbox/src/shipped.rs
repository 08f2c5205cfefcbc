//! The strategies that come with retrial, as `plugins/build` made them.

const SHIPPED: [(&str, &[u8]); 3] = [
    ("adaptive", include_bytes!("../shipped/adaptive.wasm")),
    ("nf-core", include_bytes!("../shipped/nf-core.wasm")),
    ("rules", include_bytes!("../shipped/rules.wasm")),
];

/// The names that [`shipped`] knows.
pub const SHIPPED_NAMES: [&str; 3] = [SHIPPED[0].0, SHIPPED[1].0, SHIPPED[2].0];

/// The component of the shipped strategy of that name.
pub fn shipped(name: &str) -> Option<&'static [u8]> {
    SHIPPED.into_iter().find(|(known, _)| *known == name).map(|(_, bytes)| bytes)
}
