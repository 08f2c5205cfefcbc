#!/usr/bin/env bash
# Finding the cause in logs of several shapes and sizes, beside `grep -F` with the same keywords. See src/causes.rs.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

"$helper" causes
