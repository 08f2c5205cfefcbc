#!/usr/bin/env bash
# One decision, beside bare Wasmtime, Extism, OPA and CEL, and on two threads. See src/decisions/.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

peers=$("$here/peers")
address=127.0.0.1:$(free_port)
"$peers/bin/opa" run --server --addr "$address" --skip-version-check --log-level error "$here/nf-core.rego" 2>opa.log &
await "OPA" ss -Hltn "src $address"
"$helper" decisions "$peers/extism_sys/libextism_sys.so" "$address"
