#!/usr/bin/env bash
# The memory and time of a survey of 50,000 failed pods on simulated nodes, beside kubectl's list of them.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

# The pod collector would otherwise keep only 12,500 of them.
need_cluster "--terminated-pod-gc-threshold 0 --controllers=*,-garbagecollector,-job"
namespace=""
new_namespace namespace
pods=$("${directly[@]}" "$helper" failed-pods "$namespace")

read -r seconds peak < <(measure "$RETRIAL_BIN" survey --namespace "$namespace" --output survey.json)
[[ $(jq .failures survey.json) == "$pods" ]] || die "the survey counted $(jq .failures survey.json) of $pods pods"
read -r their_seconds their_peak < <(measure kubectl get pods --namespace "$namespace")
echo "$pods failed pods: retrial $seconds s and $peak MB; kubectl get pods $their_seconds s and $their_peak MB"
echo "ratios: time $(ratio "$seconds" "$their_seconds"), memory $(ratio "$peak" "$their_peak")"
