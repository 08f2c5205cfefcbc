#!/usr/bin/env bash
# One tenant's decisions beside another's that spin, and memory over many decisions and reloads. See src/tenants.rs.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

"$helper" tenants
