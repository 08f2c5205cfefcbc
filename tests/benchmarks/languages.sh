#!/usr/bin/env bash
# One decision of each language's template, beside bare Wasmtime. BENCH_LANGUAGES names fewer.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

for language in ${BENCH_LANGUAGES:-rust c go typescript python}; do
  "$RETRIAL_BIN" strategy new "$language" --lang "$language" >build.log 2>&1 || die "$(<build.log)"
  (cd "$language" && "$here/../toolchains" "$language" "$RETRIAL_BIN" strategy build) >build.log 2>&1 ||
    die "$(<build.log)"
  "$helper" language "$language" "$language/strategy.wasm"
done
