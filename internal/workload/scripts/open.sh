# Runs the command. Rank 0's running container is what opens the gate for the others, so it first
# waits until they have seen it: a command that ended at once would take the signal with it.
. /etc/efa-job/common.sh

check_command "$1"
if [ "$_rank" = 0 ] && [ "$_nodes" != 1 ]; then
  pause $((_dns_cache + 2))
  _tries=0
  until resolves "$_gate" || [ $((_tries += 1)) -gt 60 ]; do pause 1; done
  [ "$_tries" = 0 ] || pause $((_dns_cache + 2))
fi
supervise "$@"
