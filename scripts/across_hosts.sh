#!/usr/bin/env bash
# across_hosts.sh COMMAND...: runs four ranks of COMMAND on two simulated hosts, which are network
# namespaces joined by a veth pair and to nothing else. Needs root. Rank 0 is at 10.77.0.1, which
# is given to the ranks as FIRST_HOST. The namespaces are removed at the end.
set -euo pipefail

# mpirun calls this script in the place of ssh, to start its daemon on the other host.
if [[ ${1:-} == --enter ]]; then
    exec ip netns exec "$SECOND_NAMESPACE" unshare --uts sh -c "hostname second; ${*:3}"
fi

"$(dirname "$0")/require.sh" network
first=plait-$$-first
export SECOND_NAMESPACE=plait-$$-second FIRST_HOST=10.77.0.1
trap 'ip netns delete "$first"; ip netns delete "$SECOND_NAMESPACE"' EXIT
ip netns add "$first"
ip netns add "$SECOND_NAMESPACE"
ip -n "$first" link add wire type veth peer name wire netns "$SECOND_NAMESPACE"
number=0
for namespace in "$first" "$SECOND_NAMESPACE"; do
    ip -n "$namespace" address add "10.77.0.$((++number))/24" dev wire
    ip -n "$namespace" link set wire up
    ip -n "$namespace" link set lo up
done

ip netns exec "$first" mpirun.openmpi --allow-run-as-root --bind-to none \
    --host 10.77.0.1:2,10.77.0.2:2 -n 4 --mca plm_rsh_agent "$(realpath "$0") --enter" \
    --mca pml ob1 --mca btl self,vader,tcp --mca mpi_yield_when_idle 1 \
    --mca btl_tcp_if_include wire --mca oob_tcp_if_include wire "$@"

sent=$(ip netns exec "$first" cat /sys/class/net/wire/statistics/tx_bytes)
echo "The first host sent $sent bytes to the second."
