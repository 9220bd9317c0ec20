# Sourced by the job's other scripts. They run in the user's image, so they keep to POSIX sh.
# Their variables begin with an underscore, so as not to change any that the job exports.
_nodes=$1 _prefix=$2 _suffix=$3 _gate=$4
shift 4
_rank=$JOB_COMPLETION_INDEX
_state=/run/efa-job

# Cluster DNS keeps an answer, or a miss, for this many seconds.
_dns_cache=5

# Process 1 gets no signal that it has not asked for.
trap 'exit 143' TERM

# refuse REASON MESSAGE ends the job without a restart.
refuse() {
  echo "$1: $2" >/dev/termination-log
  echo "$1: $2" >&2
  exit 97
}

# tool NAME finds a program even when the job has set a PATH without the system's directories.
tool() { (PATH=$PATH:/usr/sbin:/usr/bin:/sbin:/bin && command -v "$1"); }

pause() { "$(tool sleep)" "$1"; }

# The final dot keeps the resolver from trying each search domain first.
_getent=$(tool getent) _nslookup=$(tool nslookup)
resolves() {
  if [ -n "$_getent" ]; then
    "$_getent" hosts "$1." >/dev/null
  else
    case $("$_nslookup" "$1." 2>&1) in *Name:*Address*) ;; *) return 1 ;; esac
  fi
}

check_command() {
  case $1 in
    */*) [ -f "$1" ] && [ -x "$1" ] ;;
    *) command -v "$1" >/dev/null ;;
  esac || refuse CannotExecute "The image and files have no program $1 (directory $PWD, PATH $PATH). Check command and working_dir."
}

# supervise COMMAND... passes SIGTERM on. A command that was told to stop has not finished its work, even
# if it exits with 0 after a last checkpoint, and Kubernetes would count that as success.
supervise() {
  _stopped=
  (exec "$@") &
  _child=$!
  trap '_stopped=1; kill -TERM "$_child" 2>/dev/null' TERM
  until wait "$_child"; _code=$?; ! kill -0 "$_child" 2>/dev/null; do :; done
  [ "$_code" != 0 ] || [ -z "$_stopped" ] || _code=143
  exit "$_code"
}
