#!/usr/bin/env bash
# lttng_session.sh COMMAND... runs the command in an LTTng session of its own, which records to memory.
#
# LTTNG_HOME alone does not keep it to itself: root's daemon ignores that variable, every daemon opens a TCP
# port, and a traced program also calls on the system's daemon. So all runs as another user than root, in
# namespaces with no network, and with an empty /var/run and /dev/shm. Whatever is in them ends with this script.
set -euo pipefail

if [[ $1 != --inside ]]; then
  exec unshare --map-user=65534 --map-group=65534 --keep-caps --net --mount --pid --fork --kill-child \
    "$BASH" "$0" --inside "$@"
fi
shift
hash lttng-sessiond lttng babeltrace2
mount --no-mtab -t tmpfs none /var/run
mount --no-mtab -t tmpfs none /dev/shm
LTTNG_HOME=$(mktemp -d -p /dev/shm)
export LTTNG_HOME LTTNG_UST_ALLOW_BLOCKING=1 LTTNG_UST_REGISTER_TIMEOUT=20000

is_ready=false
trap 'is_ready=true' USR1
lttng-sessiond --no-kernel --sig-parent --quiet &
daemon=$!
trap 'kill $daemon' EXIT
until $is_ready; do kill -0 $daemon && sleep 0.01 || exit; done

control() { lttng --no-sessiond "$@" >/dev/null; }
control create bench --output "$LTTNG_HOME/trace"
# 1 MiB for each CPU, as ringtap has for each thread.
control enable-channel --userspace --subbuf-size 256k --num-subbuf 4 --blocking-timeout inf events
control enable-event --userspace --channel events 'bench:*'
control start
"$@"
