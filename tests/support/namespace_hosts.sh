#!/usr/bin/env bash
# Runs Open MPI's mpirun on hosts node1, node2 and so on. Each is a network namespace, with a link of its own rate to
# one bridge. All of them are private to this command, and need no root where user namespaces are enabled.
#   namespace_hosts.sh "RATE..." MPIRUN_ARGUMENTS...     for example: namespace_hosts.sh "80mbit 80mbit 8mbit" hostname
# Exits with 77 if the namespaces cannot be created.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
script=$(realpath "$0")

# mpirun calls this in place of ssh.
launch_on_host() {
  mkdir -p "/run/$1"
  TMPDIR=/run/$1 exec ip netns exec "$1" unshare --uts sh -c "hostname $1; ${*:2}"
}

create_host() {
  local index=$1 rate=$2 host=node$1
  ip netns add "$host"
  ip link add "port$index" master eth0 up type veth peer name eth0 netns "$host"
  ip -n "$host" address add "10.77.0.$index/24" dev eth0
  ip -n "$host" link set lo up
  ip -n "$host" link set eth0 up
  tc -n "$host" qdisc add dev eth0 root tbf rate "$rate" burst 16kb limit 8mb
  tc qdisc add dev "port$index" root tbf rate "$rate" burst 16kb limit 8mb
}

run_on_hosts() {
  local rates hosts='' index=0
  read -ra rates <<<"$1"
  mount -t tmpfs tmpfs /run
  ip link set lo up
  ip link add eth0 up type bridge || exit 77
  ip address add 10.77.0.254/24 dev eth0
  for rate in "${rates[@]}"; do
    create_host $((++index)) "$rate"
    hosts+=${hosts:+,}node$index
  done
  TMPDIR=/run exec "${MPIRUN:-mpirun}" --allow-run-as-root --bind-to none --oversubscribe --map-by node --host "$hosts" \
    --mca plm_rsh_agent "$script --launch" --mca plm_rsh_no_tree_spawn 1 --mca pml ob1 --mca btl tcp,self \
    --mca mpi_yield_when_idle 1 "${@:2}"
}

case $1 in
  --launch) launch_on_host "${@:2}" ;;
  --inside) run_on_hosts "${@:2}" ;;
  *)
    isolate=(unshare --user --map-root-user --net --mount)
    { command -v ip && command -v tc && "${isolate[@]}" true; } >/dev/null || exit 77
    exec "${isolate[@]}" "$script" --inside "$@"
    ;;
esac
