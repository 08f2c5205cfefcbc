# shellcheck shell=bash
# Sourced by `build` and `check`, from this folder: puts the pinned Rust first on the PATH.

rust_version=1.96.0
wasm_target=wasm32-unknown-unknown
conda_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/retrial/rust-$rust_version

is_complete() {
  [[ -x $1/bin/cargo && -x $1/bin/cargo-clippy && -x $1/bin/rustfmt && -d $1/lib/rustlib/$wasm_target ]]
}

rustup_prefix() {
  RUSTUP_AUTO_INSTALL=0 rustup run "$rust_version" rustc --print sysroot 2>/dev/null
}

find_or_install_rust() {
  if is_complete "$conda_prefix"; then
    echo "$conda_prefix"
  elif is_complete "$(rustup_prefix)"; then
    rustup_prefix
  elif command -v rustup >/dev/null && rustup toolchain install "$rust_version" --no-self-update \
    --profile minimal --component clippy,rustfmt --target "$wasm_target" >&2; then
    rustup_prefix
  elif command -v micromamba >/dev/null && micromamba create --yes --quiet --prefix "$conda_prefix" \
    --override-channels --channel conda-forge "rust=$rust_version" "rust-std-$wasm_target=$rust_version" >&2; then
    echo "$conda_prefix"
  else
    echo "error: cannot install Rust $rust_version for $wasm_target: it takes rustup or micromamba, and a network" >&2
    return 1
  fi
}

rust_prefix=$(find_or_install_rust) || exit 1
root=$(cd .. && pwd -P)
# The caller's choice of compiler, flags or profile would change the components' bytes.
unset RUSTC RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_TARGET CARGO_INCREMENTAL "${!CARGO_PROFILE_@}"
export PATH=$rust_prefix/bin:$PATH CARGO_TARGET_DIR=$root/target/plugins
